#include "observe.h"

__device__ int offset = 2;
static __device__ int own;

__device__ int twice(int x)
{
    return 2 * x + own;
}

void set_other_own(int value)
{
    OK(cudaMemcpyToSymbol(own, &value, sizeof value));
}
