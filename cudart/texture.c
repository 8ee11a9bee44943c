/* CUDA arrays, and the textures and surfaces that read them. Their handles are the driver's own. */
#include "cudart.h"

#include <string.h>

static const struct {
    CUarray_format format;
    enum cudaChannelFormatKind kind;
    int bits;
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
};

enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind f)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, f};
}

static struct cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        int bits = formats[i].bits;
        if (formats[i].format == format)
            return cudaCreateChannelDesc(bits, count > 1 ? bits : 0, count > 2 ? bits : 0,
                                         count > 3 ? bits : 0, formats[i].kind);
    }
    return cudaCreateChannelDesc(0, 0, 0, 0, cudaChannelFormatKindNone);
}

static cudaError_t format_of(CUarray_format *format, unsigned *count,
                             const struct cudaChannelFormatDesc *channels)
{
    REQUIRE(channels, cudaErrorInvalidValue);
    *count = channels->w ? 4 : channels->y ? 2 : 1;
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        struct cudaChannelFormatDesc candidate = channels_of(*format = formats[i].format, *count);
        if (memcmp(&candidate, channels, sizeof candidate) == 0)
            return cudaSuccess;
    }
    return ck_result(cudaErrorInvalidChannelDescriptor);
}

/* ---- Arrays ---- */

cudaError_t ck_array_describe(CUDA_ARRAY3D_DESCRIPTOR *description, size_t *element_size,
                              cudaArray_const_t array)
{
    TRY(ck_enter());
    TRY(DRIVER(cuArray3DGetDescriptor, description, (CUarray)array));
    *element_size = (size_t)channels_of(description->Format, 1).x / 8 * description->NumChannels;
    REQUIRE(*element_size, cudaErrorInvalidChannelDescriptor);
    return cudaSuccess;
}

static cudaError_t plan_array(CUDA_ARRAY3D_DESCRIPTOR *description,
                              const struct cudaChannelFormatDesc *channels,
                              struct cudaExtent extent, unsigned flags)
{
    *description =
        (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth, .Flags = flags};
    TRY(ck_enter());
    return format_of(&description->Format, &description->NumChannels, channels);
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
                              struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR description;

    TRY(plan_array(&description, desc, extent, flags));
    return ck_result(DRIVER(cuArray3DCreate, (CUarray *)array, &description));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
                            size_t width, size_t height, unsigned flags)
{
    return cudaMalloc3DArray(array, desc, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmappedArray,
                                     const struct cudaChannelFormatDesc *desc,
                                     struct cudaExtent extent, unsigned numLevels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR description;

    TRY(plan_array(&description, desc, extent, flags));
    return ck_result(DRIVER(cuMipmappedArrayCreate, (CUmipmappedArray *)mipmappedArray,
                            &description, numLevels));
}

FORWARD(cudaGetMipmappedArrayLevel,
        (cudaArray_t * array, cudaMipmappedArray_const_t levels, unsigned level),
        cuMipmappedArrayGetLevel, (CUarray *)array, (CUmipmappedArray)levels, level)

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *desc, struct cudaExtent *extent,
                             unsigned *flags, cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR found = {0};
    size_t element_size = 0;

    TRY(ck_array_describe(&found, &element_size, array));
    if (desc)
        *desc = channels_of(found.Format, found.NumChannels);
    if (extent)
        *extent = (struct cudaExtent){found.Width, found.Height, found.Depth};
    if (flags)
        *flags = found.Flags;
    return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *desc, cudaArray_const_t array)
{
    REQUIRE(desc, cudaErrorInvalidValue);
    return cudaArrayGetInfo(desc, NULL, NULL, (cudaArray_t)array);
}

/* ---- Textures and surfaces ---- */

static cudaError_t convert_resource(CUDA_RESOURCE_DESC *to, struct cudaChannelFormatDesc *channels,
                                    const struct cudaResourceDesc *from)
{
    cudaArray_t level = NULL;

    TRY(ck_enter());
    REQUIRE(from, cudaErrorInvalidValue);
    memset(to, 0, sizeof *to);
    to->resType = (CUresourcetype)from->resType;
    switch (from->resType) {
    case cudaResourceTypeArray:
        to->res.array.hArray = (CUarray)from->res.array.array;
        return cudaGetChannelDesc(channels, from->res.array.array);
    case cudaResourceTypeMipmappedArray:
        to->res.mipmap.hMipmappedArray = (CUmipmappedArray)from->res.mipmap.mipmap;
        TRY(cudaGetMipmappedArrayLevel(&level, from->res.mipmap.mipmap, 0));
        return cudaGetChannelDesc(channels, level);
    case cudaResourceTypeLinear:
        to->res.linear.devPtr = ADDRESS(from->res.linear.devPtr);
        to->res.linear.sizeInBytes = from->res.linear.sizeInBytes;
        *channels = from->res.linear.desc;
        return format_of(&to->res.linear.format, &to->res.linear.numChannels, channels);
    case cudaResourceTypePitch2D:
        to->res.pitch2D.devPtr = ADDRESS(from->res.pitch2D.devPtr);
        to->res.pitch2D.width = from->res.pitch2D.width;
        to->res.pitch2D.height = from->res.pitch2D.height;
        to->res.pitch2D.pitchInBytes = from->res.pitch2D.pitchInBytes;
        *channels = from->res.pitch2D.desc;
        return format_of(&to->res.pitch2D.format, &to->res.pitch2D.numChannels, channels);
    default:
        return ck_result(cudaErrorInvalidValue);
    }
}

static cudaError_t convert_sampling(CUDA_TEXTURE_DESC *to, const struct cudaTextureDesc *from,
                                    struct cudaChannelFormatDesc channels)
{
    bool holds_integers = channels.f != cudaChannelFormatKindFloat;

    REQUIRE(from, cudaErrorInvalidValue);
    bool gives_integers = holds_integers && from->readMode == cudaReadModeElementType;
    REQUIRE(!gives_integers || from->filterMode != cudaFilterModeLinear,
            cudaErrorInvalidFilterSetting);
    REQUIRE(from->readMode == cudaReadModeElementType || (holds_integers && channels.x < 32),
            cudaErrorInvalidNormSetting);
    *to = (CUDA_TEXTURE_DESC){
        .filterMode = (CUfilter_mode)from->filterMode,
        .flags = (gives_integers ? CU_TRSF_READ_AS_INTEGER : 0U) |
                 (from->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0U) |
                 (from->sRGB ? CU_TRSF_SRGB : 0U) |
                 (from->disableTrilinearOptimization ? CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION : 0U),
        .maxAnisotropy = from->maxAnisotropy,
        .mipmapFilterMode = (CUfilter_mode)from->mipmapFilterMode,
        .mipmapLevelBias = from->mipmapLevelBias,
        .minMipmapLevelClamp = from->minMipmapLevelClamp,
        .maxMipmapLevelClamp = from->maxMipmapLevelClamp,
    };
#if CUDART_VERSION >= 12000 || CUDART_VERSION / 10 == 1106 || CUDART_VERSION / 10 == 1107
    to->flags |= from->seamlessCubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0U;
#endif
    memcpy(to->addressMode, from->addressMode, sizeof to->addressMode);
    memcpy(to->borderColor, from->borderColor, sizeof to->borderColor);
    return cudaSuccess;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *pTexObject,
                                    const struct cudaResourceDesc *pResDesc,
                                    const struct cudaTextureDesc *pTexDesc,
                                    const struct cudaResourceViewDesc *pResViewDesc)
{
    const struct cudaResourceViewDesc *given = pResViewDesc;
    struct cudaChannelFormatDesc channels;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    CUDA_RESOURCE_VIEW_DESC view;

    TRY(convert_resource(&resource, &channels, pResDesc));
    TRY(convert_sampling(&sampling, pTexDesc, channels));
    if (given)
        view = (CUDA_RESOURCE_VIEW_DESC){(CUresourceViewFormat)given->format,
                                         given->width,
                                         given->height,
                                         given->depth,
                                         given->firstMipmapLevel,
                                         given->lastMipmapLevel,
                                         given->firstLayer,
                                         given->lastLayer};
    return ck_result(
        DRIVER(cuTexObjectCreate, pTexObject, &resource, &sampling, given ? &view : NULL));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *pSurfObject,
                                    const struct cudaResourceDesc *pResDesc)
{
    struct cudaChannelFormatDesc channels;
    CUDA_RESOURCE_DESC resource;

    TRY(convert_resource(&resource, &channels, pResDesc));
    return ck_result(DRIVER(cuSurfObjectCreate, pSurfObject, &resource));
}

FORWARD(cudaDestroyTextureObject, (cudaTextureObject_t texture), cuTexObjectDestroy, texture)
FORWARD(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), cuSurfObjectDestroy, surface)
