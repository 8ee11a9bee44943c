/*
 * A variant is a unit's code in one form, for one arch. A fatbin holds several, and a PTX or cubin
 * file is one.
 */
#ifndef CK_IMAGE_VARIANT_H
#define CK_IMAGE_VARIANT_H

#include "base/arena.h"
#include "image/arch.h"
#include "image/unit.h"

typedef enum ck_compression {
    CK_UNCOMPRESSED,
    CK_COMPRESSED_LZ4,
    CK_COMPRESSED_ZSTD
} ck_compression;

typedef struct ck_variant {
    ck_unit_kind kind; /* PTX, CUBIN or LTO_IR */
    ck_arch arch;      /* `ptx` is set for LTO-IR too, as that also suits later GPUs */
    int toolkit;       /* the oldest CUDA version that could have made it; 0 if unknown */
    ck_str payload;
    ck_compression compression;
    uint64_t unpacked_size;
    ck_str ptxas_flags;  /* what nvcc would have given ptxas, as a fatbin records it */
    ck_str fatbin_entry; /* the payload with its header; empty outside a fatbin */
} ck_variant;

/*
 * Lists a unit's variants, which point into `bytes`. Kinds that only a linker can look into have
 * none. Takes any bytes, and fails with CUKILN_ERROR_CORRUPT.
 */
cukiln_status ck_variants_read(ck_variant **variants, size_t *count, ck_arena *arena,
                               ck_unit_kind kind, ck_str bytes);

/*
 * Copies a variant's code, aligned and with a NUL after it. CUKILN_ERROR_UNSUPPORTED if the
 * system lacks the library that would decompress it.
 */
cukiln_status ck_variant_unpack(ck_str *code, ck_arena *arena, const ck_variant *variant);

#endif
