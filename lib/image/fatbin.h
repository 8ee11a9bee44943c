/* The variants in a fatbin, from the headers of its entries alone. Takes any bytes. */
#ifndef CK_IMAGE_FATBIN_H
#define CK_IMAGE_FATBIN_H

#include "image/binary.h"
#include "image/variant.h"

enum { CK_FATBIN_MAX_CODES = 256 };

typedef struct ck_fatbin {
    ck_binary_code codes[CK_FATBIN_MAX_CODES]; /* sorted by arch, each once */
    size_t count;
    ck_str bytes; /* all of it, without the padding that follows */
} ck_fatbin;

bool ck_fatbin_starts(ck_str bytes);

/* Moves `rest` on to the next bytes that look like the start of one; false if there are none. */
bool ck_fatbin_seek(ck_str *rest);

/* Takes one fatbin off `rest`, with the padding after it. */
cukiln_status ck_fatbin_read(ck_fatbin *fatbin, ck_str *rest);

/* Of two variants for one arch, the one that loads on the older driver is kept. */
cukiln_status ck_fatbin_add(ck_fatbin *fatbin, ck_binary_code code);

/* Appends every variant of bytes that are one whole fatbin. */
cukiln_status ck_fatbin_variants(ck_variant **variants, size_t *count, ck_arena *arena,
                                 ck_str bytes);

/* A fatbin with just this one of another's variants, which leaves a linker no choice of its own. */
cukiln_status ck_fatbin_of_variant(ck_str *fatbin, ck_arena *arena, const ck_variant *variant);

#endif
