/* Allocating memory, and asking about it. */
#include "cudart.h"

/* As FORWARD, for an allocation at `*memory`. The runtime allows a size of 0, and gives NULL. */
#define FORWARD_ALLOCATION(name, parameters, ...)                                                  \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        TRY(ck_enter());                                                                           \
        REQUIRE(memory, cudaErrorInvalidValue);                                                    \
        *memory = NULL;                                                                            \
        return size ? ck_result(DRIVER(__VA_ARGS__)) : cudaSuccess;                                \
    }

/* As FORWARD, where a NULL `memory` is harmless. Programs free NULL just to start CUDA. */
#define FORWARD_FREE(name, parameters, ...)                                                        \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        TRY(ck_enter());                                                                           \
        return memory ? ck_result(DRIVER(__VA_ARGS__)) : cudaSuccess;                              \
    }

FORWARD_ALLOCATION(cudaMalloc, (void **memory, size_t size), cuMemAlloc, SAME(CUdeviceptr, memory),
                   size)
FORWARD_ALLOCATION(cudaMallocManaged, (void **memory, size_t size, unsigned flags),
                   cuMemAllocManaged, SAME(CUdeviceptr, memory), size, flags)
FORWARD_ALLOCATION(cudaMallocHost, (void **memory, size_t size), cuMemHostAlloc, memory, size, 0)
FORWARD_ALLOCATION(cudaHostAlloc, (void **memory, size_t size, unsigned flags), cuMemHostAlloc,
                   memory, size, flags)
FORWARD_ALLOCATION(cudaMallocAsync, (void **memory, size_t size, cudaStream_t stream),
                   cuMemAllocAsync, SAME(CUdeviceptr, memory), size, stream)
FORWARD_ALLOCATION(cudaMallocFromPoolAsync,
                   (void **memory, size_t size, cudaMemPool_t pool, cudaStream_t stream),
                   cuMemAllocFromPoolAsync, SAME(CUdeviceptr, memory), size, pool, stream)
FORWARD_FREE(cudaFree, (void *memory), cuMemFree, ADDRESS(memory))
FORWARD_FREE(cudaFreeHost, (void *memory), cuMemFreeHost, memory)
FORWARD_FREE(cudaFreeAsync, (void *memory, cudaStream_t stream), cuMemFreeAsync, ADDRESS(memory),
             stream)
FORWARD_FREE(cudaFreeArray, (cudaArray_t memory), cuArrayDestroy, (CUarray)memory)
FORWARD_FREE(cudaFreeMipmappedArray, (cudaMipmappedArray_t memory), cuMipmappedArrayDestroy,
             (CUmipmappedArray)memory)

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height)
{
    TRY(ck_enter());
    REQUIRE(devPtr && pitch, cudaErrorInvalidValue);
    *devPtr = NULL;
    *pitch = 0;
    if (width && height)
        TRY(DRIVER(cuMemAllocPitch, SAME(CUdeviceptr, devPtr), pitch, width, height, 4));
    return cudaSuccess;
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pitchedDevPtr, struct cudaExtent extent)
{
    size_t rows = 0;

    REQUIRE(pitchedDevPtr, cudaErrorInvalidValue);
    REQUIRE(!__builtin_mul_overflow(extent.height, extent.depth, &rows), cudaErrorMemoryAllocation);
    *pitchedDevPtr = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&pitchedDevPtr->ptr, &pitchedDevPtr->pitch, extent.width, rows);
}

FORWARD(cudaMemGetInfo, (size_t * unused, size_t *total), cuMemGetInfo, unused, total)
FORWARD(cudaHostRegister, (void *memory, size_t size, unsigned flags), cuMemHostRegister, memory,
        size, flags)
FORWARD(cudaHostUnregister, (void *memory), cuMemHostUnregister, memory)
FORWARD(cudaHostGetDevicePointer, (void **mapped, void *memory, unsigned flags),
        cuMemHostGetDevicePointer, SAME(CUdeviceptr, mapped), memory, flags)
FORWARD(cudaHostGetFlags, (unsigned *flags, void *memory), cuMemHostGetFlags, flags, memory)
FORWARD(cudaIpcGetMemHandle, (cudaIpcMemHandle_t * handle, void *memory), cuIpcGetMemHandle,
        SAME(CUipcMemHandle, handle), ADDRESS(memory))
FORWARD(cudaIpcOpenMemHandle, (void **memory, cudaIpcMemHandle_t handle, unsigned flags),
        cuIpcOpenMemHandle, SAME(CUdeviceptr, memory), *SAME(CUipcMemHandle, &handle), flags)
FORWARD(cudaIpcCloseMemHandle, (void *memory), cuIpcCloseMemHandle, ADDRESS(memory))

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    struct cudaPointerAttributes found = {0};
    unsigned is_managed = 0;
    void *values[] = {&found.type, &is_managed, &found.device, &found.devicePointer,
                      &found.hostPointer};

    TRY(ck_enter());
    REQUIRE(attributes, cudaErrorInvalidValue);
    TRY(DRIVER(cuPointerGetAttributes, sizeof names / sizeof *names, names, values, ADDRESS(ptr)));
    if (is_managed)
        found.type = cudaMemoryTypeManaged;
    if (found.type == cudaMemoryTypeUnregistered)
        found.device = cudaInvalidDeviceId;
    *attributes = found;
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol)
{
    REQUIRE(devPtr, cudaErrorInvalidValue);
    return ck_variable_address(devPtr, NULL, symbol);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    REQUIRE(size, cudaErrorInvalidValue);
    return ck_variable_address(NULL, size, symbol);
}

/* ---- Managed memory ---- */

FORWARD(cudaMemRangeGetAttribute,
        (void *data, size_t size, enum cudaMemRangeAttribute attribute, const void *memory,
         size_t count),
        cuMemRangeGetAttribute, data, size, (CUmem_range_attribute)attribute, ADDRESS(memory),
        count)

#if CUDART_VERSION >= 13000
FORWARD(cudaMemPrefetchAsync,
        (const void *memory, size_t size, struct cudaMemLocation to, unsigned flags,
         cudaStream_t stream),
        cuMemPrefetchAsync, ADDRESS(memory), size, *SAME(CUmemLocation, &to), flags, stream)
FORWARD(cudaMemAdvise,
        (const void *memory, size_t size, enum cudaMemoryAdvise advice,
         struct cudaMemLocation place),
        cuMemAdvise, ADDRESS(memory), size, (CUmem_advise)advice, *SAME(CUmemLocation, &place))
#else
FORWARD(cudaMemPrefetchAsync, (const void *memory, size_t size, int device, cudaStream_t stream),
        cuMemPrefetchAsync, ADDRESS(memory), size, device, stream)
FORWARD(cudaMemAdvise, (const void *memory, size_t size, enum cudaMemoryAdvise advice, int device),
        cuMemAdvise, ADDRESS(memory), size, (CUmem_advise)advice, device)
#endif

/* ---- Pools ---- */

FORWARD(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * pool, int device), cuDeviceGetDefaultMemPool,
        pool, device)
FORWARD(cudaDeviceGetMemPool, (cudaMemPool_t * pool, int device), cuDeviceGetMemPool, pool, device)
FORWARD(cudaDeviceSetMemPool, (int device, cudaMemPool_t pool), cuDeviceSetMemPool, device, pool)
FORWARD(cudaMemPoolCreate, (cudaMemPool_t * pool, const struct cudaMemPoolProps *properties),
        cuMemPoolCreate, pool, SAME(const CUmemPoolProps, properties))
FORWARD(cudaMemPoolDestroy, (cudaMemPool_t pool), cuMemPoolDestroy, pool)
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t size), cuMemPoolTrimTo, pool, size)
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attr, void *value),
        cuMemPoolSetAttribute, pool, (CUmemPool_attribute)attr, value)
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attr, void *value),
        cuMemPoolGetAttribute, pool, (CUmemPool_attribute)attr, value)
FORWARD(cudaMemPoolSetAccess,
        (cudaMemPool_t pool, const struct cudaMemAccessDesc *list, size_t count),
        cuMemPoolSetAccess, pool, SAME(const CUmemAccessDesc, list), count)
