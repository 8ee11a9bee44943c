// What bench_build.py times, in a plain build and in one by `cukiln build`. It prints a name and
// microseconds on each line. EXTRA_KERNELS sets how many more kernels the file has.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <utility>

__global__ void nothing(float *, int, float)
{
}

// Divisions, calls and shared memory are where code for a linker differs from whole code.
template <int Salt> __global__ void arithmetic(float *values, int rounds)
{
    __shared__ float tile[256];
    float x = values[blockIdx.x * 256 + threadIdx.x];

    for (int i = 0; i < rounds; i++) {
        tile[threadIdx.x] = x;
        __syncthreads();
        x = sqrtf(fabsf(x) + Salt) / (1.5f + sinf(tile[(threadIdx.x + i) % 256]));
        __syncthreads();
    }
    values[blockIdx.x * 256 + threadIdx.x] = x;
}

template <int... Salts> void use_extra_kernels(std::integer_sequence<int, Salts...>)
{
    (arithmetic<Salts + 2><<<1, 1>>>(nullptr, 0), ...);
}

template <class Work> double microseconds(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

// The median of 21 runs, after each of which the GPU is waited for.
template <class Work> double median(Work work)
{
    double times[21];

    for (double &time : times) {
        time = microseconds(work);
        cudaDeviceSynchronize();
    }
    std::sort(times, times + 21);
    return times[10];
}

int main(int argc, char **argv)
{
    const int most = 1 << 26;
    unsigned *keys, *sorted;
    void *space;
    size_t size = 0;

    if (argc > 2)
        use_extra_kernels(std::make_integer_sequence<int, EXTRA_KERNELS>());
    cudaMalloc(&keys, most * 4);
    cudaMalloc(&sorted, most * 4);
    cudaMemset(keys, 1, most * 4);
    cudaDeviceSynchronize();
    printf("first_use %f\n", microseconds([] {
               nothing<<<1, 1>>>(nullptr, 0, 0);
               cudaDeviceSynchronize();
           }));
    if (argc > 1)
        return cudaGetLastError();

    printf("launch %f\n", median([] {
                              for (int i = 0; i < 500; i++)
                                  nothing<<<1, 32>>>(nullptr, i, 0);
                          }) / 500);
    cub::DeviceRadixSort::SortKeys(nullptr, size, keys, sorted, most);
    cudaMalloc(&space, size);
    for (int count : {most / 10, most}) {
        printf("arithmetic_%d %f\n", count, median([&] {
                   arithmetic<1><<<count / 256, 256>>>((float *)keys, 20);
                   cudaDeviceSynchronize();
               }));
        printf("sort_%d %f\n", count, median([&] {
                   cub::DeviceRadixSort::SortKeys(space, size, keys, sorted, count);
                   cudaDeviceSynchronize();
               }));
    }
    return cudaGetLastError();
}
