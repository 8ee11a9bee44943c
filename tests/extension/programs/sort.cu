// Thrust and CUB, which choose their kernels by asking the runtime.
#include "observe.h"

#include <algorithm>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

int main()
{
    std::vector<unsigned> values(1 << 20), got(values.size());

    for (size_t i = 0; i < values.size(); i++)
        values[i] = unsigned(i * 2654435761u);
    thrust::device_vector<unsigned> on_gpu(values.begin(), values.end());
    thrust::sort(on_gpu.begin(), on_gpu.end());
    thrust::inclusive_scan(on_gpu.begin(), on_gpu.end(), on_gpu.begin());
    thrust::copy(on_gpu.begin(), on_gpu.end(), got.begin());
    std::sort(values.begin(), values.end());
    std::partial_sum(values.begin(), values.end(), values.begin());
    EXPECT(got == values);
    printf("the last sum is %u\n", got.back());
}
