/* Graphs, whose handles are the driver's own. */
#include "cudart.h"

FORWARD(cudaGraphCreate, (cudaGraph_t * graph, unsigned flags), cuGraphCreate, graph, flags)
FORWARD(cudaGraphClone, (cudaGraph_t * clone, cudaGraph_t graph), cuGraphClone, clone, graph)
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy, graph)
FORWARD(cudaGraphDestroyNode, (cudaGraphNode_t node), cuGraphDestroyNode, node)
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetNodes, graph, nodes, count)
FORWARD(cudaGraphGetRootNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetRootNodes, graph, nodes, count)
FORWARD(cudaGraphNodeGetType, (cudaGraphNode_t node, enum cudaGraphNodeType *type),
        cuGraphNodeGetType, node, SAME(CUgraphNodeType, type))
FORWARD(cudaGraphNodeFindInClone,
        (cudaGraphNode_t * node, cudaGraphNode_t original, cudaGraph_t clone),
        cuGraphNodeFindInClone, node, original, clone)
FORWARD(cudaGraphDebugDotPrint, (cudaGraph_t graph, const char *path, unsigned flags),
        cuGraphDebugDotPrint, graph, path, flags)
FORWARD(cudaGraphInstantiateWithFlags,
        (cudaGraphExec_t * exec, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, exec, graph, flags)
FORWARD(cudaGraphUpload, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphUpload, exec, stream)
FORWARD(cudaGraphLaunch, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphLaunch, exec, stream)
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t exec), cuGraphExecDestroy, exec)
FORWARD(cudaDeviceGraphMemTrim, (int device), cuDeviceGraphMemTrim, device)
FORWARD(cudaDeviceGetGraphMemAttribute,
        (int device, enum cudaGraphMemAttributeType attr, void *value),
        cuDeviceGetGraphMemAttribute, device, (CUgraphMem_attribute)attr, value)

#if CUDART_VERSION >= 12000
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t * exec, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, exec, graph, flags)
FORWARD(cudaGraphExecUpdate,
        (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *result),
        cuGraphExecUpdate, exec, graph, SAME(CUgraphExecUpdateResultInfo, result))
#else
FORWARD(cudaGraphInstantiate,
        (cudaGraphExec_t * exec, cudaGraph_t graph, cudaGraphNode_t *culprit, char *log,
         size_t size),
        cuGraphInstantiate, exec, graph, culprit, log, size)
FORWARD(cudaGraphExecUpdate,
        (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphNode_t *culprit,
         enum cudaGraphExecUpdateResult *result),
        cuGraphExecUpdate, exec, graph, culprit, SAME(CUgraphExecUpdateResult, result))
#endif

#if CUDART_VERSION >= 13000
FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
         const cudaGraphEdgeData *edges, size_t count),
        cuGraphAddDependencies, graph, from, to, SAME(const CUgraphEdgeData, edges), count)
#else
FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
        cuGraphAddDependencies, graph, from, to, count)
#endif

/* ---- Nodes. Each function that adds one starts with the same four parameters. ---- */

#define NEW_NODE                                                                                   \
    cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t after_count
#define NEW_NODE_ARGS node, graph, after, after_count

FORWARD(cudaGraphAddEmptyNode, (NEW_NODE), cuGraphAddEmptyNode, NEW_NODE_ARGS)
FORWARD(cudaGraphAddChildGraphNode, (NEW_NODE, cudaGraph_t child), cuGraphAddChildGraphNode,
        NEW_NODE_ARGS, child)
FORWARD(cudaGraphAddEventRecordNode, (NEW_NODE, cudaEvent_t event), cuGraphAddEventRecordNode,
        NEW_NODE_ARGS, event)
FORWARD(cudaGraphAddEventWaitNode, (NEW_NODE, cudaEvent_t event), cuGraphAddEventWaitNode,
        NEW_NODE_ARGS, event)
FORWARD(cudaGraphAddHostNode, (NEW_NODE, const struct cudaHostNodeParams *given),
        cuGraphAddHostNode, NEW_NODE_ARGS, SAME(const CUDA_HOST_NODE_PARAMS, given))
FORWARD(cudaGraphAddMemAllocNode, (NEW_NODE, struct cudaMemAllocNodeParams *given),
        cuGraphAddMemAllocNode, NEW_NODE_ARGS, SAME(CUDA_MEM_ALLOC_NODE_PARAMS, given))
FORWARD(cudaGraphAddMemFreeNode, (NEW_NODE, void *memory), cuGraphAddMemFreeNode, NEW_NODE_ARGS,
        ADDRESS(memory))

static CUcontext current_context(void)
{
    CUcontext context = NULL;

    (void)DRIVER(cuCtxGetCurrent, &context);
    return context;
}

FORWARD(cudaGraphAddMemsetNode, (NEW_NODE, const struct cudaMemsetParams *given),
        cuGraphAddMemsetNode, NEW_NODE_ARGS, SAME(const CUDA_MEMSET_NODE_PARAMS, given),
        current_context())

cudaError_t cudaGraphAddMemcpyNode(NEW_NODE, const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D box;

    TRY(ck_copy_convert(&box, given));
    return ck_result(DRIVER(cuGraphAddMemcpyNode, NEW_NODE_ARGS, &box, current_context()));
}

cudaError_t cudaGraphAddMemcpyNode1D(NEW_NODE, void *to, const void *from, size_t size,
                                     enum cudaMemcpyKind kind)
{
    const struct cudaMemcpy3DParms row = {.srcPtr = {(void *)from, size, size, 1},
                                          .dstPtr = {to, size, size, 1},
                                          .extent = {size, 1, 1},
                                          .kind = kind};

    return cudaGraphAddMemcpyNode(NEW_NODE_ARGS, &row);
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(NEW_NODE, const void *symbol, const void *from,
                                           size_t size, size_t offset, enum cudaMemcpyKind kind)
{
    void *to = NULL;

    TRY(ck_variable_span(&to, symbol, size, offset));
    return cudaGraphAddMemcpyNode1D(NEW_NODE_ARGS, to, from, size, kind);
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(NEW_NODE, void *to, const void *symbol, size_t size,
                                             size_t offset, enum cudaMemcpyKind kind)
{
    void *from = NULL;

    TRY(ck_variable_span(&from, symbol, size, offset));
    return cudaGraphAddMemcpyNode1D(NEW_NODE_ARGS, to, from, size, kind);
}

/* ---- Kernel nodes ---- */

static cudaError_t convert(CUDA_KERNEL_NODE_PARAMS *to, const struct cudaKernelNodeParams *from)
{
    REQUIRE(from, cudaErrorInvalidValue);
    dim3 grid = from->gridDim, block = from->blockDim;
    *to = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                    grid.x,
                                    grid.y,
                                    grid.z,
                                    block.x,
                                    block.y,
                                    block.z,
                                    from->sharedMemBytes,
                                    from->kernelParams,
                                    from->extra};
    return ck_function_at(&to->func, from->func);
}

/* As FORWARD, with the kernel's parameters `given` to it, and `converted` for the driver. */
#define FORWARD_KERNEL_NODE(name, parameters, ...)                                                 \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        CUDA_KERNEL_NODE_PARAMS converted;                                                         \
        TRY(convert(&converted, given));                                                           \
        return ck_result(DRIVER(__VA_ARGS__, &converted));                                         \
    }

FORWARD_KERNEL_NODE(cudaGraphAddKernelNode, (NEW_NODE, const struct cudaKernelNodeParams *given),
                    cuGraphAddKernelNode, NEW_NODE_ARGS)
FORWARD_KERNEL_NODE(cudaGraphKernelNodeSetParams,
                    (cudaGraphNode_t node, const struct cudaKernelNodeParams *given),
                    cuGraphKernelNodeSetParams, node)
FORWARD_KERNEL_NODE(cudaGraphExecKernelNodeSetParams,
                    (cudaGraphExec_t exec, cudaGraphNode_t node,
                     const struct cudaKernelNodeParams *given),
                    cuGraphExecKernelNodeSetParams, exec, node)

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node,
                                         struct cudaKernelNodeParams *pNodeParams)
{
    CUDA_KERNEL_NODE_PARAMS found = {0};

    TRY(ck_enter());
    REQUIRE(pNodeParams, cudaErrorInvalidValue);
    TRY(DRIVER(cuGraphKernelNodeGetParams, node, &found));
    *pNodeParams =
        (struct cudaKernelNodeParams){(void *)ck_kernel_host(found.func),
                                      {found.gridDimX, found.gridDimY, found.gridDimZ},
                                      {found.blockDimX, found.blockDimY, found.blockDimZ},
                                      found.sharedMemBytes,
                                      found.kernelParams,
                                      found.extra};
    return pNodeParams->func ? cudaSuccess : ck_result(cudaErrorInvalidDeviceFunction);
}
