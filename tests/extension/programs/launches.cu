// Every kind of launch, with variables, attributes, graphs, threads and a reset.
#include "observe.h"

#include <cooperative_groups.h>
#include <thread>

__constant__ int table[4];
__device__ int counter = 5;
__managed__ int shared_value = 7;
namespace
{
__device__ int hidden[2];
}

__global__ void add(int *out, int value)
{
    atomicAdd(out, value);
}
static __global__ void use_variables()
{
    counter += table[2] + hidden[1] + shared_value++;
}
template <class T> __global__ void through_shared(T *out, int count)
{
    extern __shared__ char bytes[];
    reinterpret_cast<T *>(bytes)[count - 1] = 3;
    *out = reinterpret_cast<T *>(bytes)[count - 1];
}
__global__ void whole_grid(int *out)
{
    atomicAdd(out, 1);
    cooperative_groups::this_grid().sync();
    out[1] = out[0];
}
__global__ void cluster_size(int *out)
{
#if __CUDA_ARCH__ >= 900
    *out = cooperative_groups::this_cluster().num_blocks();
#endif
}
__global__ void own_arch(int *out)
{
#ifdef __CUDA_ARCH__
    *out = __CUDA_ARCH__ / 10;
#endif
}

static int launch_and_give(int *out)
{
    add<<<1, 2>>>(out, 100);
    return 1;
}

static void plain_launches()
{
    int *out = on_device<int>(2), one = 1;
    void *args[] = {&out, &one};

    add<<<2, 3>>>(out, launch_and_give(out));
    OK(cudaLaunchKernel((void *)add, 1, 4, args, 0, nullptr));
    EXPECT(read(out) == 210);
    std::thread([&] {
        add<<<1, 1>>>(out, 1);
        OK(cudaDeviceSynchronize());
    }).join();
    EXPECT(read(out) == 211);

    OK(cudaFuncSetAttribute(through_shared<int>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                            60000));
    through_shared<<<1, 1, 60000>>>(out, 15000);
    EXPECT(read(out) == 3);

    OK(cudaMemset(out, 0, 8));
    OK(cudaLaunchCooperativeKernel((void *)whole_grid, 4, 32, args));
    EXPECT(read(out + 1) == 128);
}

static void attributes()
{
    cudaFuncAttributes found;
    int *out = on_device<int>(1), blocks = 0, grid = 0, block = 0;

    // CUB picks its tuning by ptxVersion, so that must be the arch that the code was compiled for.
    own_arch<<<1, 1>>>(out);
    OK(cudaFuncGetAttributes(&found, own_arch));
    EXPECT(found.ptxVersion == read(out));
    OK(cudaFuncGetAttributes(&found, through_shared<int>));
    printf("attributes %d %d %zu %d\n", found.binaryVersion, found.maxThreadsPerBlock,
           found.sharedSizeBytes, found.maxDynamicSharedSizeBytes);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 128, 0));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
    printf("occupancy %d %d %d\n", blocks, grid, block);

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    bool has_clusters = found.ptxVersion >= 90;
    cudaLaunchConfig_t config = {4, 1, 0, nullptr, &cluster, has_clusters};
    OK(cudaLaunchKernelEx(&config, cluster_size, out));
    EXPECT(!has_clusters || read(out) == 2);
}

static void variables()
{
    int values[] = {1, 2}, got = 0;
    size_t size = 0;
    void *address = nullptr;

    shared_value += 3;
    OK(cudaMemcpyToSymbol(table, values, sizeof values, sizeof(int)));
    OK(cudaMemcpyToSymbolAsync(hidden, values, sizeof values));
    use_variables<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&got, counter, sizeof got));
    EXPECT(got == 5 + 2 + 2 + 10 && shared_value == 11);
    OK(cudaGetSymbolSize(&size, table));
    OK(cudaGetSymbolAddress(&address, counter));
    EXPECT(size == sizeof table && read((int *)address) == got);
    OK(cudaMemcpyFromSymbol(&got, shared_value, sizeof got));
    EXPECT(got == 11);
}

static void graphs()
{
    int *out = on_device<int>(1), value = 10, got = 0;
    void *args[] = {&out, &value};
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t captured, added, copy;
    cudaKernelNodeParams kernel;
    size_t count = 1;

    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, stream>>>(out, 1);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphGetNodes(graph, &captured, &count));
    OK(cudaGraphKernelNodeGetParams(captured, &kernel));
    EXPECT(kernel.func == (void *)add);
    kernel.kernelParams = args;
    OK(cudaGraphAddKernelNode(&added, graph, &captured, 1, &kernel));
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, &added, 1, &got, out, 4, cudaMemcpyDeviceToHost));
    OK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cudaGraphLaunch(exec, stream));
    value = 100;
    OK(cudaGraphExecKernelNodeSetParams(exec, added, &kernel));
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(got == 112);
}

// The file's code is first needed while a graph is being captured.
static void first_use_in_capture()
{
    int *out = on_device<int>(1);
    cudaGraph_t graph;
    cudaGraphExec_t exec;

    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, cudaStreamPerThread>>>(out, 9);
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    EXPECT(read(out) == 0);
    OK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cudaGraphLaunch(exec, nullptr));
    EXPECT(read(out) == 9);
}

// Only the per-thread default stream can be captured.
static void default_stream()
{
    cudaGraph_t graph;

    SHOW(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamEndCapture(nullptr, &graph));
}

int main()
{
    first_use_in_capture();
    plain_launches();
    attributes();
    variables();
    graphs();
    default_stream();
    OK(cudaDeviceReset());
    plain_launches();
    printf("counter after a reset %d\n", [] {
        int n;
        OK(cudaMemcpyFromSymbol(&n, counter, 4));
        return n;
    }());
}
