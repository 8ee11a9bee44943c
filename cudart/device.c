/* Devices: their attributes, limits and peers. */
#include "cudart.h"

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    REQUIRE(runtimeVersion, cudaErrorInvalidValue);
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    REQUIRE(count, cudaErrorInvalidValue);
    *count = 0;
    TRY(ck_start());
    return ck_result(DRIVER(cuDeviceGetCount, count));
}

FORWARD_QUERY(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attr, int device),
              cuDeviceGetAttribute, value, (CUdevice_attribute)attr, device)
FORWARD_QUERY(cudaDeviceGetByPCIBusId, (int *device, const char *id), cuDeviceGetByPCIBusId, device,
              id)
FORWARD_QUERY(cudaDeviceGetPCIBusId, (char *id, int size, int device), cuDeviceGetPCIBusId, id,
              size, device)
FORWARD_QUERY(cudaDeviceCanAccessPeer, (int *can, int device, int peer), cuDeviceCanAccessPeer, can,
              device, peer)
FORWARD_QUERY(cudaDeviceGetP2PAttribute,
              (int *value, enum cudaDeviceP2PAttr attr, int from, int to), cuDeviceGetP2PAttribute,
              value, (CUdevice_P2PAttribute)attr, from, to)

FORWARD(cudaDeviceSynchronize, (void), cuCtxSynchronize)
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), cuCtxSetLimit, (CUlimit)limit,
        value)
FORWARD(cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit), cuCtxGetLimit, value,
        (CUlimit)limit)
FORWARD(cudaDeviceSetCacheConfig, (enum cudaFuncCache config), cuCtxSetCacheConfig,
        (CUfunc_cache)config)
FORWARD(cudaDeviceGetCacheConfig, (enum cudaFuncCache * config), cuCtxGetCacheConfig,
        SAME(CUfunc_cache, config))
FORWARD(cudaDeviceSetSharedMemConfig, (enum cudaSharedMemConfig config), cuCtxSetSharedMemConfig,
        (CUsharedconfig)config)
FORWARD(cudaDeviceGetSharedMemConfig, (enum cudaSharedMemConfig * config), cuCtxGetSharedMemConfig,
        SAME(CUsharedconfig, config))
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), cuCtxGetStreamPriorityRange,
        least, greatest)
FORWARD(cudaCtxResetPersistingL2Cache, (void), cuCtxResetPersistingL2Cache)

/* The header of these is in a package that a build may lack. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
FORWARD(cudaProfilerStart, (void), cuProfilerStart)
FORWARD(cudaProfilerStop, (void), cuProfilerStop)

#if CUDART_VERSION < 13000
FORWARD(cudaThreadSynchronize, (void), cuCtxSynchronize)

cudaError_t cudaThreadExit(void)
{
    return cudaDeviceReset();
}
#endif

/* Host memory can always be mapped, so the driver has no use for that flag. */
cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device = 0;

    TRY(cudaGetDevice(&device));
    return ck_result(
        DRIVER(cuDevicePrimaryCtxSetFlags, device, flags & ~(unsigned)cudaDeviceMapHost));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    int device = 0, is_active = 0;

    REQUIRE(flags, cudaErrorInvalidValue);
    TRY(cudaGetDevice(&device));
    TRY(DRIVER(cuDevicePrimaryCtxGetState, device, flags, &is_active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    CUcontext peer = NULL;

    TRY(ck_enter());
    TRY(ck_primary_context(&peer, peerDevice));
    return ck_result(DRIVER(cuCtxEnablePeerAccess, peer, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice)
{
    CUcontext peer = NULL;

    TRY(ck_enter());
    TRY(ck_primary_context(&peer, peerDevice));
    return ck_result(DRIVER(cuCtxDisablePeerAccess, peer));
}

static unsigned long long entry_point_flags(unsigned long long flags)
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return flags ? flags : cudaEnablePerThreadDefaultStream;
#else
    return flags;
#endif
}

#if CUDART_VERSION < 12000
FORWARD_QUERY(cudaGetDriverEntryPoint,
              (const char *name, void **function, unsigned long long flags), cuGetProcAddress, name,
              function, CUDART_VERSION, entry_point_flags(flags))
#elif CUDART_VERSION < 14000
FORWARD_QUERY(cudaGetDriverEntryPoint,
              (const char *name, void **function, unsigned long long flags,
               enum cudaDriverEntryPointQueryResult *found),
              cuGetProcAddress, name, function, CUDART_VERSION, entry_point_flags(flags),
              SAME(CUdriverProcAddressQueryResult, found))
#endif
#if CUDART_VERSION >= 12050
FORWARD_QUERY(cudaGetDriverEntryPointByVersion,
              (const char *name, void **function, unsigned version, unsigned long long flags,
               enum cudaDriverEntryPointQueryResult *found),
              cuGetProcAddress, name, function, (int)version, entry_point_flags(flags),
              SAME(CUdriverProcAddressQueryResult, found))
#endif
