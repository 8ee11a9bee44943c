// Memory of each kind, copies of each shape, textures, streams and events.
#include "observe.h"

#include <algorithm>
#include <cuda_fp16.h>
#include <numeric>
#include <vector>

template <class T>
__global__ void fetch(T *out, cudaTextureObject_t texture, int dimensions, float x, float y,
                      float z)
{
    *out = dimensions == 1   ? tex1Dfetch<T>(texture, (int)x)
           : dimensions == 2 ? tex2D<T>(texture, x, y)
                             : tex3D<T>(texture, x, y, z);
}
__global__ void write_surface(cudaSurfaceObject_t surface)
{
    surf2Dwrite(42.f, surface, 4, 2);
}
__global__ void add_halves(__half *sum)
{
    *sum = __float2half(__half2float(*sum) + 1);
}

static void device_properties()
{
    cudaDeviceProp properties = {};
    unsigned flags = 0;

    OK(cudaGetDeviceProperties(&properties, 0));
    const unsigned *words = reinterpret_cast<unsigned *>(&properties);
    printf("%s\n", properties.name);
    for (size_t i = sizeof properties.name / 4; i < sizeof properties / 4; i++)
        printf("property word %zu is %u\n", i, words[i]);
    OK(cudaSetDeviceFlags(cudaDeviceMapHost | cudaDeviceScheduleYield));
    OK(cudaGetDeviceFlags(&flags));
    printf("flags %u\n", flags);
}

static void show_pointer(const char *kind, const void *pointer)
{
    cudaPointerAttributes found;

    OK(cudaPointerGetAttributes(&found, pointer));
    printf("%s: type %d, device %d, %d %d\n", kind, found.type, found.device,
           found.devicePointer == pointer, found.hostPointer == pointer);
}

static void kinds_of_memory()
{
    static int plain[1024];
    int *pinned, *mapped, *pooled, other = 0;
    __half *managed;

    OK(cudaHostAlloc(&pinned, 4, cudaHostAllocMapped));
    OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    OK(cudaMallocManaged(&managed, 2));
    OK(cudaMallocAsync(&pooled, 4, nullptr));
    show_pointer("plain", plain);
    show_pointer("null", nullptr);
    show_pointer("pinned", pinned);
    show_pointer("managed", managed);
    show_pointer("pooled", pooled);
    OK(cudaHostRegister(plain, sizeof plain, 0));
    show_pointer("registered", plain);

    *managed = __float2half(2);
    add_halves<<<1, 1>>>(managed);
    OK(cudaMemsetAsync(pooled, 1, 4));
    OK(cudaMemcpyAsync(mapped, pooled, 4, cudaMemcpyDefault));
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&other, pinned, 4, cudaMemcpyHostToHost));
    EXPECT(other == 0x01010101 && __half2float(*managed) == 3);
    OK(cudaHostUnregister(plain));
    OK(cudaFreeAsync(pooled, nullptr));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
}

template <class T>
static T sample(cudaResourceDesc resource, cudaTextureDesc sampling, int dimensions, float x,
                float y = 0, float z = 0)
{
    cudaTextureObject_t texture;
    T *out = on_device<T>(1);

    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    fetch<<<1, 1>>>(out, texture, dimensions, x, y, z);
    T value = read(out);
    OK(cudaDestroyTextureObject(texture));
    return value;
}

static void arrays_and_textures()
{
    std::vector<float> values(8 * 4 * 2), back(values.size());
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaTextureDesc nearest = {}, blended = {}, scaled = {};
    cudaSurfaceObject_t surface;
    cudaArray_t &array = resource.res.array.array;

    blended.filterMode = cudaFilterModeLinear;
    scaled.readMode = cudaReadModeNormalizedFloat;
    std::iota(values.begin(), values.end(), 0.f);
    OK(cudaMallocArray(&array, &floats, 8, 4, cudaArraySurfaceLoadStore));
    OK(cudaMemcpy2DToArray(array, 0, 0, values.data(), 32, 32, 4, cudaMemcpyHostToDevice));
    EXPECT(sample<float>(resource, blended, 2, 2, 1.5f) == 9.5f);
    OK(cudaCreateSurfaceObject(&surface, &resource));
    write_surface<<<1, 1>>>(surface);
    OK(cudaMemcpyFromArray(back.data(), array, 24, 0, 20 * 4, cudaMemcpyDeviceToHost));
    EXPECT(back[0] == 6 && back[2] == 8 && back[11] == 42 && back[19] == 25 && back[20] == 0);
    OK(cudaDestroySurfaceObject(surface));
    OK(cudaFreeArray(array));

    cudaMemcpy3DParms box = {};
    OK(cudaMalloc3DArray(&array, &floats, {8, 4, 2}));
    box.srcPtr = make_cudaPitchedPtr(values.data(), 32, 8, 4);
    box.srcPos = {4, 1, 0};
    box.dstArray = array;
    box.dstPos = {2, 0, 0};
    box.extent = {3, 3, 2};
    box.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&box));
    EXPECT(sample<float>(resource, nearest, 3, 3, 2, 1) == 32 + 24 + 5);

    resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {nullptr, floats, 8, 4};
    OK(cudaMallocPitch(&resource.res.pitch2D.devPtr, &resource.res.pitch2D.pitchInBytes, 32, 4));
    OK(cudaMemcpy2D(resource.res.pitch2D.devPtr, resource.res.pitch2D.pitchInBytes, values.data(),
                    32, 32, 4, cudaMemcpyDefault));
    EXPECT(sample<float>(resource, nearest, 2, 3, 2) == 19);
    OK(cudaMemset2D(resource.res.pitch2D.devPtr, resource.res.pitch2D.pitchInBytes, 0, 16, 3));
    EXPECT(sample<float>(resource, nearest, 2, 3, 2) == 0 &&
           sample<float>(resource, nearest, 2, 4, 2) == 20);

    resource = {cudaResourceTypeLinear};
    resource.res.linear = {on_device<unsigned char>(4), cudaCreateChannelDesc<unsigned char>(), 4};
    OK(cudaMemset(resource.res.linear.devPtr, 255, 4));
    EXPECT(sample<unsigned char>(resource, nearest, 1, 2) == 255 &&
           sample<float>(resource, scaled, 1, 2) == 1);
}

static void boxes()
{
    std::vector<char> back(5 * 4 * 3);
    cudaMemcpy3DParms box = {};

    OK(cudaMalloc3D(&box.srcPtr, {5, 4, 3}));
    OK(cudaMemset3D(box.srcPtr, 1, {5, 4, 3}));
    OK(cudaMemset3DAsync(box.srcPtr, 2, {3, 2, 2}));
    box.dstPtr = make_cudaPitchedPtr(back.data(), 5, 5, 4);
    box.extent = {5, 4, 3};
    box.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&box));
    EXPECT(std::count(back.begin(), back.end(), 2) == 12 && back[20 + 5 + 2] == 2 &&
           back[20 + 10] == 1);
}

static void streams_and_events()
{
    cudaStream_t first, second;
    cudaEvent_t start, end;
    int least, greatest, priority, calls = 0;
    float milliseconds = -1;

    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    OK(cudaStreamCreateWithPriority(&first, cudaStreamNonBlocking, greatest));
    OK(cudaStreamCreate(&second));
    OK(cudaStreamGetPriority(first, &priority));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    OK(cudaEventRecord(start, first));
    OK(cudaLaunchHostFunc(
        first, [](void *n) { *(int *)n += 1; }, &calls));
    OK(cudaEventRecord(end, first));
    OK(cudaStreamWaitEvent(second, end));
    OK(cudaStreamAddCallback(
        second, [](cudaStream_t, cudaError_t, void *n) { *(int *)n *= 5; }, &calls, 0));
    OK(cudaStreamSynchronize(second));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    EXPECT(calls == 5 && milliseconds >= 0 && priority == greatest);
    OK(cudaStreamDestroy(first));
    OK(cudaEventDestroy(start));
}

int main()
{
    device_properties();
    kinds_of_memory();
    arrays_and_textures();
    boxes();
    streams_and_events();
}
