// Calls that go wrong, and what the runtime says of each.
#include "observe.h"

#include <thread>

__device__ int variable[2];
__global__ void store(int *out)
{
    *out = 1;
}
__global__ __launch_bounds__(64) void bounded()
{
}
__global__ void wait_for(volatile int *flag)
{
    while (!*flag) {
    }
}
__global__ void never_used_before()
{
}
static void not_a_kernel()
{
}

#define LAUNCH(...) (__VA_ARGS__, cudaPeekAtLastError())

static void launches(int *out)
{
    cudaFuncAttributes attributes;
    void *args[] = {&out};

    SHOW(LAUNCH(store<<<0, 1>>>(out)));
    SHOW(LAUNCH(store<<<1, 0>>>(out)));
    SHOW(LAUNCH(store<<<1, 2048>>>(out)));
    SHOW(LAUNCH(store<<<1, dim3(64, 64)>>>(out)));
    SHOW(LAUNCH(store<<<dim3(1, 70000), 1>>>(out)));
    SHOW(LAUNCH(store<<<1, 1, 100000>>>(out)));
    SHOW(LAUNCH(bounded<<<1, 128>>>()));
    SHOW(cudaLaunchKernel((void *)not_a_kernel, 1, 1, args, 0, nullptr));
    SHOW(cudaLaunchKernel(nullptr, 1, 1, args, 0, nullptr));
    SHOW(cudaFuncGetAttributes(&attributes, (void *)not_a_kernel));
    SHOW(cudaLaunchCooperativeKernel((void *)store, 1 << 20, 32, args));
    SHOW(cudaLaunchCooperativeKernel((void *)store, 0, 32, args));
    SHOW(cudaFuncSetAttribute(store, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));

    // An error waits through good calls, and is this thread's alone.
    store<<<0, 1>>>(out);
    std::thread([] { SHOW(cudaPeekAtLastError()); }).join();
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
}

static void memory(int *out)
{
    int host[64] = {};
    void *pointer = host;

    SHOW(cudaMalloc(&pointer, 0));
    printf("no bytes are at %p\n", pointer);
    SHOW(cudaMalloc(&pointer, size_t(1) << 50));
    SHOW(cudaMalloc((void **)nullptr, 4));
    SHOW(cudaMallocHost(&pointer, 0));
    SHOW(cudaMallocManaged(&pointer, 0));
    SHOW(cudaMallocAsync(&pointer, 0, nullptr));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFreeHost(host));
    SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFreeAsync(nullptr, nullptr));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(out, host, 4, (cudaMemcpyKind)9));
    SHOW(cudaMemcpy(out, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, out, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(out, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(out, out + 1, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(out, 4, host, 4, 8, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(out, 4, host, 4, 8, 1, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemcpyToSymbol(variable, host, 12));
    SHOW(cudaMemcpyToSymbol(variable, host, 4, 8));
    SHOW(cudaMemcpyToSymbol(variable, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyToSymbol(host, host, 4));
    SHOW(cudaMemcpyToSymbol(host, host, 0));
    SHOW(cudaGetSymbolAddress(&pointer, host));
    SHOW(cudaHostUnregister(host));
}

static void textures()
{
    cudaChannelFormatDesc three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindSigned);
    cudaChannelFormatDesc integers = cudaCreateChannelDesc<int>(),
                          floats = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaTextureDesc blended = {}, scaled = {};
    cudaTextureObject_t texture;

    blended.filterMode = cudaFilterModeLinear;
    scaled.readMode = cudaReadModeNormalizedFloat;
    SHOW(cudaMallocArray(&resource.res.array.array, &three, 4, 4));
    OK(cudaMallocArray(&resource.res.array.array, &integers, 4, 4));
    SHOW(cudaCreateTextureObject(&texture, &resource, &blended, nullptr));
    SHOW(cudaCreateTextureObject(&texture, &resource, &scaled, nullptr));
    OK(cudaMallocArray(&resource.res.array.array, &floats, 4, 4));
    SHOW(cudaCreateTextureObject(&texture, &resource, &scaled, nullptr));
    floats = cudaCreateChannelDescHalf();
    OK(cudaMallocArray(&resource.res.array.array, &floats, 4, 4));
    SHOW(cudaCreateTextureObject(&texture, &resource, &scaled, nullptr));
    SHOW(cudaDestroyTextureObject(0));
    SHOW(cudaDestroySurfaceObject(0));
}

static void devices_and_streams()
{
    cudaDeviceProp properties;
    cudaEvent_t event;
    int value, *flag;
    float time;

    SHOW(cudaSetDevice(99));
    SHOW(cudaSetDevice(-1));
    SHOW(cudaGetDeviceProperties(&properties, 99));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99));
    SHOW(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0));
    SHOW(cudaDeviceCanAccessPeer(&value, 0, 0));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaStreamDestroy(nullptr));
    SHOW(cudaEventRecord(nullptr));
    OK(cudaEventCreate(&event));
    SHOW(cudaEventElapsedTime(&time, event, event));

    OK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    wait_for<<<1, 1>>>(flag);
    OK(cudaEventRecord(event));
    SHOW(cudaStreamQuery(nullptr));
    SHOW(cudaEventQuery(event));
    *(volatile int *)flag = 1;
    OK(cudaEventSynchronize(event));
}

int main()
{
    int *out = on_device<int>(64);

    for (int error = 0; error < 1000; error++)
        printf("%d %s: %s\n", error, cudaGetErrorName((cudaError_t)error),
               cudaGetErrorString((cudaError_t)error));
    launches(out);
    memory(out);
    textures();
    devices_and_streams();

    store<<<1, 1>>>(nullptr);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(LAUNCH(store<<<1, 1>>>(out)));
    SHOW(LAUNCH(never_used_before<<<1, 1>>>()));
    SHOW(cudaMalloc(&out, 4));
}
