/* Launching kernels, and asking about them. */
#include "cudart.h"

#include <limits.h>

#if CUDART_VERSION < 13000
static bool exceeds(dim3 size, int device, enum cudaDeviceAttr first_limit)
{
    const unsigned sizes[] = {size.x, size.y, size.z};
    int limit = 0;

    for (unsigned i = 0; i < 3; i++)
        if (cudaDeviceGetAttribute(&limit, first_limit + i, device) == cudaSuccess &&
            (sizes[i] == 0 || sizes[i] > (unsigned)limit))
            return true;
    return false;
}

/* The driver calls a bad grid or block an invalid value, as the runtime does only since CUDA 13. */
static cudaError_t launch_result(cudaError_t error, dim3 grid, dim3 block)
{
    int device = 0, threads = 0;

    if (error == cudaErrorInvalidValue && cudaGetDevice(&device) == cudaSuccess &&
        cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerBlock, device) == cudaSuccess &&
        (exceeds(grid, device, cudaDevAttrMaxGridDimX) ||
         exceeds(block, device, cudaDevAttrMaxBlockDimX) ||
         block.x * block.y * block.z > (unsigned)threads))
        error = cudaErrorInvalidConfiguration;
    return ck_result(error);
}
#else
#define launch_result(error, grid, block) ck_result(error)
#endif

cudaError_t ck_function_at(CUfunction *function, const void *host)
{
    ck_symbol *kernel = ck_kernel_at(host);

    if (kernel || !host || CUDART_VERSION < 12080)
        return ck_kernel_function(function, kernel);
    *function = (CUfunction)host;
    return ck_enter();
}

/* So large a size is refused, and must not wrap round to a small one. */
static unsigned narrow(size_t shared_bytes)
{
    return shared_bytes > INT_MAX ? INT_MAX : (unsigned)shared_bytes;
}

static cudaError_t launch(CUfunction function, dim3 grid, dim3 block, void **args,
                          size_t shared_bytes, cudaStream_t stream)
{
    return launch_result(DRIVER(cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y,
                                block.z, narrow(shared_bytes), stream, args, NULL),
                         grid, block);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    CUfunction function = NULL;

    TRY(ck_function_at(&function, func));
    return launch(function, gridDim, blockDim, args, sharedMem, stream);
}

/* Since CUDA 13, <<<>>> asks for a handle once, and launches that. */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define __cudaLaunchKernel __cudaLaunchKernel_ptsz
#endif

cudaError_t __cudaGetKernel(ck_symbol **kernel, const void *host)
{
    return (*kernel = ck_kernel_at(host)) ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t __cudaLaunchKernel(ck_symbol *kernel, dim3 grid, dim3 block, void **args,
                               size_t shared_bytes, cudaStream_t stream)
{
    CUfunction function = NULL;

    TRY(ck_kernel_function(&function, kernel));
    return launch(function, grid, block, args, shared_bytes, stream);
}

/* Defines a function that is one call to the driver, about the `function` of the kernel `func`. */
#define FORWARD_KERNEL(name, parameters, result)                                                   \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        CUfunction function = NULL;                                                                \
        TRY(ck_function_at(&function, func));                                                      \
        return ck_result(result);                                                                  \
    }

FORWARD_KERNEL(cudaLaunchCooperativeKernel,
               (const void *func, dim3 grid, dim3 block, void **args, size_t shared_bytes,
                cudaStream_t stream),
               launch_result(DRIVER(cuLaunchCooperativeKernel, function, grid.x, grid.y, grid.z,
                                    block.x, block.y, block.z, narrow(shared_bytes), stream, args),
                             grid, block))
FORWARD_KERNEL(cudaFuncSetAttribute, (const void *func, enum cudaFuncAttribute attr, int value),
               DRIVER(cuFuncSetAttribute, function, (CUfunction_attribute)attr, value))
FORWARD_KERNEL(cudaFuncSetCacheConfig, (const void *func, enum cudaFuncCache config),
               DRIVER(cuFuncSetCacheConfig, function, (CUfunc_cache)config))
FORWARD_KERNEL(cudaFuncSetSharedMemConfig, (const void *func, enum cudaSharedMemConfig config),
               DRIVER(cuFuncSetSharedMemConfig, function, (CUsharedconfig)config))
FORWARD_KERNEL(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
               (int *blocks, const void *func, int threads, size_t shared_bytes),
               DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function, threads,
                      shared_bytes))
FORWARD_KERNEL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
               (int *blocks, const void *func, int threads, size_t shared_bytes, unsigned flags),
               DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, function,
                      threads, shared_bytes, flags))
FORWARD_KERNEL(cudaOccupancyAvailableDynamicSMemPerBlock,
               (size_t * shared_bytes, const void *func, int blocks, int threads),
               DRIVER(cuOccupancyAvailableDynamicSMemPerBlock, shared_bytes, function, blocks,
                      threads))

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *functionPtr, const void *symbolPtr)
{
    REQUIRE(functionPtr, cudaErrorInvalidValue);
    return ck_kernel_function(functionPtr, ck_kernel_at(symbolPtr));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    int values[16] = {0}; /* by CUfunction_attribute */
    CUfunction function = NULL;

    REQUIRE(attr, cudaErrorInvalidValue);
    TRY(ck_function_at(&function, func));
    for (unsigned i = 0; i < 16; i++) {
        cudaError_t error = DRIVER(cuFuncGetAttribute, &values[i], i, function);
        /* The later ones are about clusters, which an old driver does not know. */
        if (i <= CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
            TRY(error);
    }
#define VALUE(name) values[CU_FUNC_ATTRIBUTE_##name]
    *attr = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)VALUE(SHARED_SIZE_BYTES),
        .constSizeBytes = (size_t)VALUE(CONST_SIZE_BYTES),
        .localSizeBytes = (size_t)VALUE(LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = VALUE(MAX_THREADS_PER_BLOCK),
        .numRegs = VALUE(NUM_REGS),
        .ptxVersion = VALUE(PTX_VERSION),
        .binaryVersion = VALUE(BINARY_VERSION),
        .cacheModeCA = VALUE(CACHE_MODE_CA),
        .maxDynamicSharedSizeBytes = VALUE(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = VALUE(PREFERRED_SHARED_MEMORY_CARVEOUT),
    };
#if CUDART_VERSION >= 12000
    attr->clusterDimMustBeSet = VALUE(CLUSTER_SIZE_MUST_BE_SET);
    attr->requiredClusterWidth = VALUE(REQUIRED_CLUSTER_WIDTH);
    attr->requiredClusterHeight = VALUE(REQUIRED_CLUSTER_HEIGHT);
    attr->requiredClusterDepth = VALUE(REQUIRED_CLUSTER_DEPTH);
    attr->clusterSchedulingPolicyPreference = VALUE(CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    attr->nonPortableClusterSizeAllowed = VALUE(NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
#endif
    return cudaSuccess;
}

#if CUDART_VERSION >= 11080
static cudaError_t prepare(CUlaunchConfig *converted, CUfunction *function,
                           const cudaLaunchConfig_t *config, const void *func)
{
    REQUIRE(config, cudaErrorInvalidValue);
    dim3 grid = config->gridDim, block = config->blockDim;
    *converted = (CUlaunchConfig){grid.x,
                                  grid.y,
                                  grid.z,
                                  block.x,
                                  block.y,
                                  block.z,
                                  narrow(config->dynamicSmemBytes),
                                  config->stream,
                                  SAME(CUlaunchAttribute, config->attrs),
                                  config->numAttrs};
    return ck_function_at(function, func);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    CUlaunchConfig converted;
    CUfunction function = NULL;

    TRY(prepare(&converted, &function, config, func));
    return launch_result(DRIVER(cuLaunchKernelEx, &converted, function, args, NULL),
                         config->gridDim, config->blockDim);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *clusterSize, const void *func,
                                                 const cudaLaunchConfig_t *launchConfig)
{
    CUlaunchConfig converted;
    CUfunction function = NULL;

    TRY(prepare(&converted, &function, launchConfig, func));
    return ck_result(DRIVER(cuOccupancyMaxPotentialClusterSize, clusterSize, function, &converted));
}

cudaError_t cudaOccupancyMaxActiveClusters(int *numClusters, const void *func,
                                           const cudaLaunchConfig_t *launchConfig)
{
    CUlaunchConfig converted;
    CUfunction function = NULL;

    TRY(prepare(&converted, &function, launchConfig, func));
    return ck_result(DRIVER(cuOccupancyMaxActiveClusters, numClusters, function, &converted));
}
#endif

#if CUDART_VERSION >= 12030
cudaError_t cudaFuncGetName(const char **name, const void *func)
{
    const ck_symbol *kernel = ck_kernel_at(func);

    REQUIRE(name, cudaErrorInvalidValue);
    REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    *name = ck_kernel_name(kernel);
    return cudaSuccess;
}
#endif

#if CUDART_VERSION >= 12040
FORWARD_KERNEL(cudaFuncGetParamInfo, (const void *func, size_t index, size_t *offset, size_t *size),
               DRIVER(cuFuncGetParamInfo, function, index, offset, size))
#endif
