// With linked_part.cu, relocatable code: calls and variables across files, and a child kernel.
#include "observe.h"

extern __device__ int offset;
static __device__ int own = 1;
__device__ int twice(int x);
void set_other_own(int value);

__global__ void child(int *out)
{
    *out = twice(20) + offset + own;
}
__global__ void parent(int *out)
{
    child<<<1, 1>>>(out);
#ifdef __CUDA_ARCH__
    out[1] = __CUDA_ARCH__ / 10;
#endif
}

int main()
{
    int *out = on_device<int>(2), value = 300;
    cudaFuncAttributes found;

    OK(cudaMemcpyToSymbol(own, &value, sizeof value));
    set_other_own(5000);
    parent<<<1, 1>>>(out);
    EXPECT(read(out) == 5342);
    OK(cudaFuncGetAttributes(&found, parent));
    EXPECT(found.ptxVersion == read(out + 1));
    printf("linked\n");
}
