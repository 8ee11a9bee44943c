/* Copying and filling memory. */
#include "cudart.h"

/* A copy is either queued on a stream, or waits in the way of the calls without "Async". */
typedef struct timing {
    bool is_async;
    cudaStream_t stream;
} timing;

#define NOW ((timing){false, NULL})
#define ON(stream) ((timing){true, (stream)})
#define TIMED(when, name, async_name, ...)                                                         \
    ck_result((when).is_async ? DRIVER(async_name, __VA_ARGS__, (when).stream)                     \
                              : DRIVER(name, __VA_ARGS__))

/* Defines a function and its asynchronous twin, from an expression that uses `when`. */
#define BOTH(name, async_name, result, ...)                                                        \
    cudaError_t name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        timing when = NOW;                                                                         \
        return result;                                                                             \
    }                                                                                              \
    cudaError_t async_name(__VA_ARGS__, cudaStream_t stream)                                       \
    {                                                                                              \
        timing when = ON(stream);                                                                  \
        return result;                                                                             \
    }

/* ---- One run of bytes ---- */

static cudaError_t copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                        timing when)
{
    TRY(ck_enter());
    REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    if (size == 0)
        return cudaSuccess;
    if (kind == cudaMemcpyHostToDevice)
        return TIMED(when, cuMemcpyHtoD, cuMemcpyHtoDAsync, ADDRESS(to), from, size);
    if (kind == cudaMemcpyDeviceToHost)
        return TIMED(when, cuMemcpyDtoH, cuMemcpyDtoHAsync, to, ADDRESS(from), size);
    if (kind == cudaMemcpyDeviceToDevice)
        return TIMED(when, cuMemcpyDtoD, cuMemcpyDtoDAsync, ADDRESS(to), ADDRESS(from), size);
    return TIMED(when, cuMemcpy, cuMemcpyAsync, ADDRESS(to), ADDRESS(from), size);
}

static cudaError_t copy_symbol(const void *symbol, void *other, size_t size, size_t offset,
                               enum cudaMemcpyKind kind, bool is_to_symbol, timing when)
{
    void *address = NULL;

    if (size == 0)
        return ck_enter();
    TRY(ck_variable_span(&address, symbol, size, offset));
    REQUIRE(kind != cudaMemcpyHostToHost &&
                kind != (is_to_symbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice),
            cudaErrorInvalidMemcpyDirection);
    return is_to_symbol ? copy(address, other, size, kind, when)
                        : copy(other, address, size, kind, when);
}

static cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device,
                             size_t size, timing when)
{
    CUcontext to_context = NULL, from_context = NULL;

    TRY(ck_enter());
    TRY(ck_primary_context(&to_context, to_device));
    TRY(ck_primary_context(&from_context, from_device));
    return size ? TIMED(when, cuMemcpyPeer, cuMemcpyPeerAsync, ADDRESS(to), to_context,
                        ADDRESS(from), from_context, size)
                : cudaSuccess;
}

BOTH(cudaMemcpy, cudaMemcpyAsync, copy(to, from, size, kind, when), void *to, const void *from,
     size_t size, enum cudaMemcpyKind kind)
BOTH(cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync,
     copy_symbol(symbol, (void *)from, size, offset, kind, true, when), const void *symbol,
     const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind)
BOTH(cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync,
     copy_symbol(symbol, to, size, offset, kind, false, when), void *to, const void *symbol,
     size_t size, size_t offset, enum cudaMemcpyKind kind)
BOTH(cudaMemcpyPeer, cudaMemcpyPeerAsync, copy_peer(to, to_device, from, from_device, size, when),
     void *to, int to_device, const void *from, int from_device, size_t size)

/* ---- Rectangles and boxes, in pitched memory or in arrays ---- */

/* One end of such a copy. */
typedef struct place {
    cudaArray_const_t array; /* else it is the memory */
    const void *memory;
    size_t pitch, rows;
    size_t x_bytes, y, z;
} place;

#define IN_MEMORY(memory, pitch) ((place){NULL, (memory), (pitch)})
#define IN_ARRAY(array, x, y) ((place){(array), NULL, 0, 0, (x), (y)})

static cudaError_t memory_type(CUmemorytype *type, place end, enum cudaMemcpyKind kind,
                               bool is_source)
{
    bool is_host = kind == cudaMemcpyHostToHost ||
                   kind == (is_source ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);

    REQUIRE((unsigned)kind <= cudaMemcpyDefault && !(end.array && is_host),
            cudaErrorInvalidMemcpyDirection);
    *type = end.array                   ? CU_MEMORYTYPE_ARRAY
            : is_host                   ? CU_MEMORYTYPE_HOST
            : kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED
                                        : CU_MEMORYTYPE_DEVICE;
    return cudaSuccess;
}

/* The extent's width is in bytes here. */
static cudaError_t describe(CUDA_MEMCPY3D *box, place to, place from, struct cudaExtent extent,
                            enum cudaMemcpyKind kind)
{
    bool has_rows = extent.height > 1 || extent.depth > 1;

    *box = (CUDA_MEMCPY3D){
        .srcXInBytes = from.x_bytes,
        .srcY = from.y,
        .srcZ = from.z,
        .srcHost = from.memory,
        .srcDevice = ADDRESS(from.memory),
        .srcArray = (CUarray)from.array,
        .srcPitch = from.pitch,
        .srcHeight = from.rows,
        .dstXInBytes = to.x_bytes,
        .dstY = to.y,
        .dstZ = to.z,
        .dstHost = (void *)to.memory,
        .dstDevice = ADDRESS(to.memory),
        .dstArray = (CUarray)to.array,
        .dstPitch = to.pitch,
        .dstHeight = to.rows,
        .WidthInBytes = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
    };
    TRY(memory_type(&box->srcMemoryType, from, kind, true));
    TRY(memory_type(&box->dstMemoryType, to, kind, false));
    REQUIRE(!has_rows || ((from.array || from.pitch >= extent.width) &&
                          (to.array || to.pitch >= extent.width)),
            cudaErrorInvalidPitchValue);
    return cudaSuccess;
}

static cudaError_t copy_rectangle(place to, place from, size_t width, size_t height,
                                  enum cudaMemcpyKind kind, timing when)
{
    CUDA_MEMCPY3D box;

    TRY(ck_enter());
    if (width == 0 || height == 0)
        return cudaSuccess;
    TRY(describe(&box, to, from, (struct cudaExtent){width, height, 1}, kind));
    const CUDA_MEMCPY2D rectangle = {
        box.srcXInBytes, box.srcY,      box.srcMemoryType, box.srcHost,  box.srcDevice,
        box.srcArray,    box.srcPitch,  box.dstXInBytes,   box.dstY,     box.dstMemoryType,
        box.dstHost,     box.dstDevice, box.dstArray,      box.dstPitch, width,
        height};
    return TIMED(when, cuMemcpy2DUnaligned, cuMemcpy2DAsync, &rectangle);
}

/* Copies a run of bytes that goes on from row to row of an array, as up to three rectangles. */
static cudaError_t copy_across_rows(place array, const void *memory, size_t size,
                                    enum cudaMemcpyKind kind, bool is_to_array, timing when)
{
    CUDA_ARRAY3D_DESCRIPTOR description;
    size_t element_size = 0;

    TRY(ck_array_describe(&description, &element_size, array.array));
    size_t row = description.Width * element_size;
    REQUIRE(array.x_bytes < row, cudaErrorInvalidValue);
    for (size_t done = 0, width = 0, height = 0; done < size; done += width * height) {
        width = size - done < row - array.x_bytes ? size - done : row - array.x_bytes;
        height = width == row ? (size - done) / row : 1;
        place run = IN_MEMORY((const char *)memory + done, width);
        TRY(copy_rectangle(is_to_array ? array : run, is_to_array ? run : array, width, height,
                           kind, when));
        array = IN_ARRAY(array.array, 0, array.y + height);
    }
    return cudaSuccess;
}

BOTH(cudaMemcpy2D, cudaMemcpy2DAsync,
     copy_rectangle(IN_MEMORY(to, to_pitch), IN_MEMORY(from, from_pitch), width, height, kind,
                    when),
     void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
     enum cudaMemcpyKind kind)
BOTH(cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync,
     copy_rectangle(IN_ARRAY(to, x, y), IN_MEMORY(from, pitch), width, height, kind, when),
     cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
     size_t height, enum cudaMemcpyKind kind)
BOTH(cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync,
     copy_rectangle(IN_MEMORY(to, pitch), IN_ARRAY(from, x, y), width, height, kind, when),
     void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
     size_t height, enum cudaMemcpyKind kind)
BOTH(cudaMemcpyToArray, cudaMemcpyToArrayAsync,
     copy_across_rows(IN_ARRAY(to, x, y), from, size, kind, true, when), cudaArray_t to, size_t x,
     size_t y, const void *from, size_t size, enum cudaMemcpyKind kind)
BOTH(cudaMemcpyFromArray, cudaMemcpyFromArrayAsync,
     copy_across_rows(IN_ARRAY(from, x, y), to, size, kind, false, when), void *to,
     cudaArray_const_t from, size_t x, size_t y, size_t size, enum cudaMemcpyKind kind)

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t dst, size_t wOffsetDst, size_t hOffsetDst,
                                     cudaArray_const_t src, size_t wOffsetSrc, size_t hOffsetSrc,
                                     size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return copy_rectangle(IN_ARRAY(dst, wOffsetDst, hOffsetDst),
                          IN_ARRAY(src, wOffsetSrc, hOffsetSrc), width, height, kind, NOW);
}

static cudaError_t locate(place *end, size_t *element_size, cudaArray_t array,
                          struct cudaPitchedPtr memory, struct cudaPos position)
{
    CUDA_ARRAY3D_DESCRIPTOR description;

    REQUIRE(!array != !memory.ptr, cudaErrorInvalidValue);
    *end =
        (place){array, memory.ptr, memory.pitch, memory.ysize, position.x, position.y, position.z};
    return array ? ck_array_describe(&description, element_size, array) : cudaSuccess;
}

cudaError_t ck_copy_convert(CUDA_MEMCPY3D *box, const struct cudaMemcpy3DParms *parameters)
{
    size_t element_size = 1;
    place to, from;

    TRY(ck_enter());
    REQUIRE(parameters, cudaErrorInvalidValue);
    TRY(locate(&from, &element_size, parameters->srcArray, parameters->srcPtr, parameters->srcPos));
    TRY(locate(&to, &element_size, parameters->dstArray, parameters->dstPtr, parameters->dstPos));
    struct cudaExtent extent = parameters->extent;
    /* With an array at either end, NVIDIA's runtime counts in its elements at both. */
    extent.width *= element_size;
    from.x_bytes *= element_size;
    to.x_bytes *= element_size;
    return describe(box, to, from, extent, parameters->kind);
}

static cudaError_t copy_box(const struct cudaMemcpy3DParms *parameters, timing when)
{
    CUDA_MEMCPY3D box;

    TRY(ck_copy_convert(&box, parameters));
    return box.WidthInBytes && box.Height && box.Depth
               ? TIMED(when, cuMemcpy3D, cuMemcpy3DAsync, &box)
               : cudaSuccess;
}

BOTH(cudaMemcpy3D, cudaMemcpy3DAsync, copy_box(parameters, when),
     const struct cudaMemcpy3DParms *parameters)

/* ---- Filling ---- */

static cudaError_t fill(void *memory, int value, size_t size, timing when)
{
    TRY(ck_enter());
    return size ? TIMED(when, cuMemsetD8, cuMemsetD8Async, ADDRESS(memory), (unsigned char)value,
                        size)
                : cudaSuccess;
}

static cudaError_t fill_box(struct cudaPitchedPtr memory, int value, struct cudaExtent extent,
                            timing when)
{
    TRY(ck_enter());
    REQUIRE(extent.depth <= 1 || extent.height <= memory.ysize, cudaErrorInvalidValue);
    /* Whole slices follow each other as the rows of one rectangle. */
    if (extent.height == memory.ysize)
        extent = (struct cudaExtent){extent.width, extent.height * extent.depth, 1};
    for (size_t z = 0; extent.width && extent.height && z < extent.depth; z++)
        TRY(TIMED(when, cuMemsetD2D8, cuMemsetD2D8Async,
                  ADDRESS(memory.ptr) + z * memory.pitch * memory.ysize, memory.pitch,
                  (unsigned char)value, extent.width, extent.height));
    return cudaSuccess;
}

BOTH(cudaMemset, cudaMemsetAsync, fill(memory, value, size, when), void *memory, int value,
     size_t size)
BOTH(cudaMemset2D, cudaMemset2DAsync,
     fill_box((struct cudaPitchedPtr){memory, pitch}, value, (struct cudaExtent){width, height, 1},
              when),
     void *memory, size_t pitch, int value, size_t width, size_t height)
BOTH(cudaMemset3D, cudaMemset3DAsync, fill_box(memory, value, extent, when),
     struct cudaPitchedPtr memory, int value, struct cudaExtent extent)
