// Adds each value to the sum of its bucket.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/Atomic.cuh>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

template <class T>
__global__ void add_to_buckets(T *sums, const T *values, const int64_t *buckets, int64_t size,
                               int64_t count)
{
    int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
    if (i < size && buckets[i] >= 0 && buckets[i] < count)
        gpuAtomicAdd(&sums[buckets[i]], values[i]);
}

at::Tensor bucket_sums(const at::Tensor &values, const at::Tensor &buckets, int64_t count,
                       int threads)
{
    TORCH_CHECK(values.is_cuda() && values.is_contiguous() && buckets.is_contiguous() &&
                    buckets.device() == values.device() && buckets.numel() == values.numel(),
                "values and buckets must be contiguous, of one size, and on one GPU");
    TORCH_CHECK(threads > 0, "threads must be positive");
    c10::cuda::CUDAGuard guard(values.device());
    cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
    at::Tensor sums = at::zeros({count}, values.options());
    int64_t size = values.numel();

    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, values.scalar_type(), "bucket_sums",
                                    [&] {
                                        add_to_buckets<<<size / threads + 1, threads, 0, stream>>>(
                                            sums.data_ptr<scalar_t>(), values.data_ptr<scalar_t>(),
                                            buckets.data_ptr<int64_t>(), size, count);
                                    });
    C10_CUDA_CHECK(cudaPeekAtLastError());
    return sums;
}
