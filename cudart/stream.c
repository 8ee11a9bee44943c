/* Streams and events, whose handles are the driver's own. */
#include "cudart.h"

FORWARD(cudaStreamCreate, (cudaStream_t * stream), cuStreamCreate, stream, 0)
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), cuStreamCreate, stream,
        flags)
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
        cuStreamCreateWithPriority, stream, flags, priority)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy, stream)
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize, stream)
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery, stream)
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent, stream, event, flags)
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority), cuStreamGetPriority, stream,
        priority)
FORWARD(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), cuStreamGetFlags, stream, flags)
FORWARD(cudaStreamCopyAttributes, (cudaStream_t to, cudaStream_t from), cuStreamCopyAttributes, to,
        from)
FORWARD(cudaStreamAttachMemAsync, (cudaStream_t stream, void *memory, size_t size, unsigned flags),
        cuStreamAttachMemAsync, stream, ADDRESS(memory), size, flags)
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
        cuLaunchHostFunc, stream, function, data)

/* The two kinds of callback differ only in the type of their error code. */
FORWARD(cudaStreamAddCallback,
        (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
        cuStreamAddCallback, stream, (CUstreamCallback)(void (*)(void))callback, data, flags)

#if CUDART_VERSION >= 11080
FORWARD(cudaStreamGetAttribute,
        (cudaStream_t stream, cudaStreamAttrID id, cudaStreamAttrValue *value),
        cuStreamGetAttribute, stream, (CUstreamAttrID)id, SAME(CUstreamAttrValue, value))
FORWARD(cudaStreamSetAttribute,
        (cudaStream_t stream, cudaStreamAttrID id, const cudaStreamAttrValue *value),
        cuStreamSetAttribute, stream, (CUstreamAttrID)id, SAME(const CUstreamAttrValue, value))
#endif
#if CUDART_VERSION >= 12000
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId, stream, id)
#endif

#if CUDART_VERSION >= 12080
/* The driver's own call for this is newer than some drivers that this toolkit supports. */
cudaError_t cudaStreamGetDevice(cudaStream_t hStream, int *device)
{
    CUcontext context = NULL;

    TRY(ck_enter());
    TRY(DRIVER(cuStreamGetCtx, hStream, &context));
    TRY(DRIVER(cuCtxPushCurrent, context));
    cudaError_t error = DRIVER(cuCtxGetDevice, device);
    TRY(DRIVER(cuCtxPopCurrent, &context));
    return ck_result(error);
}
#endif

FORWARD(cudaEventCreate, (cudaEvent_t * event), cuEventCreate, event, 0)
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), cuEventCreate, event,
        flags)
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy, event)
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord, event, stream)
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        cuEventRecordWithFlags, event, stream, flags)
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery, event)
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize, event)
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        cuEventElapsedTime, milliseconds, start, end)
FORWARD(cudaIpcGetEventHandle, (cudaIpcEventHandle_t * handle, cudaEvent_t event),
        cuIpcGetEventHandle, SAME(CUipcEventHandle, handle), event)
FORWARD(cudaIpcOpenEventHandle, (cudaEvent_t * event, cudaIpcEventHandle_t handle),
        cuIpcOpenEventHandle, event, *SAME(CUipcEventHandle, &handle))

/* ---- Capturing a stream into a graph ---- */

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        cuStreamBeginCapture, stream, (CUstreamCaptureMode)mode)
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture, stream,
        graph)
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing, stream, SAME(CUstreamCaptureStatus, status))
FORWARD_QUERY(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode),
              cuThreadExchangeStreamCaptureMode, SAME(CUstreamCaptureMode, mode))

#if CUDART_VERSION >= 13000
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
         cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
         size_t *count),
        cuStreamGetCaptureInfo, stream, SAME(CUstreamCaptureStatus, status), (cuuint64_t *)id,
        graph, nodes, (const CUgraphEdgeData **)edges, count)
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *nodes, const cudaGraphEdgeData *edges, size_t count,
         unsigned flags),
        cuStreamUpdateCaptureDependencies, stream, nodes, SAME(const CUgraphEdgeData, edges), count,
        flags)
#else
#if CUDART_VERSION < 12000
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id),
        cuStreamGetCaptureInfo, stream, SAME(CUstreamCaptureStatus, status), (cuuint64_t *)id)
/* CUDA 12 gives the plain name to this second version. */
#define cudaStreamGetCaptureDetails cudaStreamGetCaptureInfo_v2
#define cuStreamGetCaptureDetails cuStreamGetCaptureInfo_v2
#else
#define cudaStreamGetCaptureDetails cudaStreamGetCaptureInfo
#define cuStreamGetCaptureDetails cuStreamGetCaptureInfo
#endif
FORWARD(cudaStreamGetCaptureDetails,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
         cudaGraph_t *graph, const cudaGraphNode_t **nodes, size_t *count),
        cuStreamGetCaptureDetails, stream, SAME(CUstreamCaptureStatus, status), (cuuint64_t *)id,
        graph, nodes, count)
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *nodes, size_t count, unsigned flags),
        cuStreamUpdateCaptureDependencies, stream, nodes, count, flags)
#endif
