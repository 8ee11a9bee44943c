/*
 * Which archs a file's PTX is made for. __CUDA_ARCH__ is fixed in each of these variants, and a GPU
 * runs the newest that it can. These are pure functions.
 */
#ifndef CK_TOOLKIT_VARIANTS_H
#define CK_TOOLKIT_VARIANTS_H

#include "base/hash.h"
#include "toolkit/settings.h"

bool ck_archs_have(const ck_arch_list *list, ck_arch arch);

/* Such as "compute_90a". */
ck_short_text ck_ptx_name(ck_arch arch);

/* Whether CUDA's or PyTorch's own headers have other code for `sm` than for the older arch. */
bool ck_starts_generation(int older, int sm);

/*
 * Every arch that may be a variant, given those that the file's own build `asked` for. It is never
 * empty. With --arch, these are the variants.
 */
cukiln_status ck_variants_allowed(ck_arch_list *allowed, ck_arena *arena,
                                  const ck_toolkit_settings *settings, const ck_arch_list *asked);

/* What preprocessing showed of the project's own code, for one arch. */
typedef struct ck_arch_reading {
    ck_hash code;
    bool is_wanted; /* the project uses a part of the toolkit that is faster from this arch on */
} ck_arch_reading;

/* Keeps those of `allowed` whose code can differ from the one before. Each has a reading. */
cukiln_status ck_variants_thin_out(ck_arch_list *variants, ck_arena *arena,
                                   const ck_arch_list *allowed, const ck_arch_reading *readings);

#endif
