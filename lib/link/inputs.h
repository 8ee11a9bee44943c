/* Choosing, for one GPU, the variant of each unit that goes into a linked program. */
#ifndef CK_LINK_INPUTS_H
#define CK_LINK_INPUTS_H

#include "image/variant.h"
#include "source/recipe/recipe.h"

typedef struct ck_link_inputs {
    /* One for each unit; NULL for CUDA source, and for kinds that only a linker can look into. */
    const ck_variant **variants;
    ck_arch arch; /* of the result, which has the suffix of any variant that needs one */
    int toolkit;  /* the newest CUDA version that any variant shows */
    bool has_source, has_ptx, has_lto_ir;
} ck_link_inputs;

/*
 * Chooses what to link for `arch`: LTO-IR if the program asks for that, else a cubin for this very
 * arch, else the newest PTX that the GPU can run, else a compatible cubin. If a unit has none of
 * those, the result is CUKILN_ERROR_UNSUPPORTED.
 */
cukiln_status ck_link_inputs_choose(ck_link_inputs *inputs, ck_arena *arena,
                                    const ck_recipe *recipe, ck_arch arch);

/*
 * For a program of one unit, the best variant that the driver can load as it is: a cubin, or PTX if
 * `arch` is PTX. NULL if there is none.
 */
cukiln_status ck_loadable_variant(const ck_variant **variant, ck_arena *arena,
                                  const ck_recipe *recipe, ck_arch arch);

/* Whether a program of ready fatbins has no code for a GPU, which "all" then leaves out. */
bool ck_fatbins_lack_arch(const ck_recipe *recipe, int sm);

/* The flags that a variant has for ptxas. A fatbin is not trusted, so they are checked. */
typedef struct ck_ptxas_flags {
    const char **words;
    size_t count;
    bool are_known;  /* else some are missing from `words` */
    bool shape_code; /* leaving them out would give other instructions */
} ck_ptxas_flags;

cukiln_status ck_ptxas_flags_read(ck_ptxas_flags *flags, ck_arena *arena,
                                  const ck_variant *variant);

#endif
