/* Choosing, for one GPU, the variant of each unit that goes into a linked program. */
#include "link/inputs.h"

#include "image/cubin.h"
#include "source/flags/flag_words.h"
#include "source/text/word_list.h"

/* The forms in which a variant can serve a GPU, from the worst to the best. */
typedef enum variant_fit {
    UNFIT,
    UNASKED_LTO_IR,
    COMPATIBLE_CUBIN,
    RUNNABLE_PTX,
    EXACT_CUBIN,
    ASKED_LTO_IR
} variant_fit;

typedef struct variant_wish {
    ck_arch arch;
    bool to_link; /* rather than to load */
    bool wants_lto;
} variant_wish;

/* A cubin is made either for a linker or for the driver, and only its own header tells which. */
static cukiln_status rate_cubin(variant_fit *fit, const ck_variant *variant, variant_wish wish)
{
    ck_arena scratch = {0};
    ck_str cubin = variant->payload;
    cukiln_status status =
        variant->compression ? ck_variant_unpack(&cubin, &scratch, variant) : CUKILN_OK;

    if (status == CUKILN_OK && ck_cubin_is_relocatable(cubin) == wish.to_link)
        *fit = variant->arch.sm == wish.arch.sm ? EXACT_CUBIN : COMPATIBLE_CUBIN;
    ck_arena_free(&scratch);
    return status;
}

static cukiln_status rate_variant(variant_fit *fit, const ck_variant *variant, variant_wish wish)
{
    *fit = UNFIT;
    if (!ck_arch_runs_on(variant->arch, wish.arch.sm))
        return CUKILN_OK;
    if (variant->kind == CK_UNIT_CUBIN && !wish.arch.ptx)
        return rate_cubin(fit, variant, wish);
    if (variant->kind == CK_UNIT_PTX && (wish.to_link || wish.arch.ptx))
        *fit = RUNNABLE_PTX;
    if (variant->kind == CK_UNIT_LTO_IR && wish.to_link)
        *fit = wish.wants_lto ? ASKED_LTO_IR : UNASKED_LTO_IR;
    return CUKILN_OK;
}

/* Among variants that fit equally well, the one for the newest arch wins. */
static cukiln_status choose_variant(const ck_variant **best, const ck_variant *variants,
                                    size_t count, variant_wish wish)
{
    variant_fit best_fit = UNFIT, fit;

    *best = NULL;
    for (size_t i = 0; i < count; i++) {
        const ck_variant *variant = &variants[i];

        CK_TRY(rate_variant(&fit, variant, wish));
        if (fit > best_fit ||
            (*best && fit == best_fit && ck_arch_compare(variant->arch, (*best)->arch) > 0)) {
            *best = variant;
            best_fit = fit;
        }
    }
    return CUKILN_OK;
}

static cukiln_status fail_no_variant(const ck_unit *unit, const ck_variant *variants, size_t count,
                                     int sm)
{
    ck_buf held = {0};
    bool runs = false;

    for (size_t i = 0; i < count; i++) {
        ck_buf_printf(&held, "%s%s%s", i ? ", " : "", ck_arch_format(variants[i].arch).text,
                      variants[i].kind == CK_UNIT_LTO_IR ? " as LTO-IR" : "");
        runs |= ck_arch_runs_on(variants[i].arch, sm);
    }
    if (runs)
        ck_error_set(CUKILN_ERROR_UNSUPPORTED,
                     "%s has no code for sm_%d that can be linked; it holds %s\n"
                     "  fix: make it with nvcc -rdc=true, or as PTX",
                     unit->name, sm, ck_buf_text(&held));
    else
        ck_error_set(CUKILN_ERROR_UNSUPPORTED,
                     "%s has no code for sm_%d; it holds %s\n"
                     "  fix: make it with PTX for this arch or an older one, as with nvcc "
                     "-arch=compute_%d, or leave older GPUs out with min_arch (--min-arch)",
                     unit->name, sm, ck_buf_text(&held), sm);
    ck_buf_free(&held);
    return CUKILN_ERROR_UNSUPPORTED;
}

static cukiln_status add_unit(ck_link_inputs *inputs, ck_arena *arena, const ck_unit *unit,
                              const ck_variant **chosen, variant_wish wish)
{
    ck_variant *variants = NULL;
    size_t count = 0;

    CK_TRY(ck_variants_read(&variants, &count, arena, unit->kind, unit->bytes));
    if (!variants || count == 0) {
        inputs->has_source |= unit->kind == CK_UNIT_CUDA;
        inputs->has_lto_ir |= unit->kind == CK_UNIT_LTO_IR || wish.wants_lto;
        return CUKILN_OK;
    }
    CK_TRY(choose_variant(chosen, variants, count, wish));
    const ck_variant *variant = *chosen;
    if (!variant)
        return fail_no_variant(unit, variants, count, wish.arch.sm);
    inputs->has_ptx |= variant->kind == CK_UNIT_PTX;
    inputs->has_lto_ir |= variant->kind == CK_UNIT_LTO_IR;
    if (variant->toolkit > inputs->toolkit)
        inputs->toolkit = variant->toolkit;
    if (variant->arch.suffix && inputs->arch.suffix != 'a')
        inputs->arch.suffix = variant->arch.suffix;
    return CUKILN_OK;
}

cukiln_status ck_link_inputs_choose(ck_link_inputs *inputs, ck_arena *arena,
                                    const ck_recipe *recipe, ck_arch arch)
{
    variant_wish wish = {arch, true, ck_recipe_has_option(recipe, CK_LTO_OPTION)};

    *inputs = (ck_link_inputs){ck_arena_alloc(arena, recipe->unit_count, sizeof(void *)), arch};
    if (!inputs->variants)
        return ck_no_memory();
    for (size_t i = 0; i < recipe->unit_count; i++)
        CK_TRY(add_unit(inputs, arena, &recipe->units[i], &inputs->variants[i], wish));
    return CUKILN_OK;
}

cukiln_status ck_loadable_variant(const ck_variant **variant, ck_arena *arena,
                                  const ck_recipe *recipe, ck_arch arch)
{
    ck_variant *variants = NULL;
    size_t count = 0;

    *variant = NULL;
    if (recipe->unit_count == 1)
        CK_TRY(
            ck_variants_read(&variants, &count, arena, recipe->units->kind, recipe->units->bytes));
    return count ? choose_variant(variant, variants, count, (variant_wish){arch}) : CUKILN_OK;
}

bool ck_fatbins_lack_arch(const ck_recipe *recipe, int sm)
{
    ck_arena scratch = {0};
    ck_link_inputs inputs;
    const ck_variant *loadable = NULL;
    bool lacks = recipe->unit_count && recipe->units->kind == CK_UNIT_FATBIN &&
                 ck_link_inputs_choose(&inputs, &scratch, recipe, (ck_arch){sm}) ==
                     CUKILN_ERROR_UNSUPPORTED &&
                 ck_loadable_variant(&loadable, &scratch, recipe, (ck_arch){sm}) == CUKILN_OK &&
                 !loadable;

    ck_arena_free(&scratch);
    return lacks;
}

cukiln_status ck_ptxas_flags_read(ck_ptxas_flags *flags, ck_arena *arena, const ck_variant *variant)
{
    static const char harmless[] = "--verbose --warn* --suppress* --disable-warnings "
                                   "--generate-line-info --opt-level=3 --split-compile=*";
    ck_flag_reader reader = {.rest = variant->ptxas_flags, .ptxas = true};
    ck_given_flag given = {0};

    *flags = (ck_ptxas_flags){0};
    while ((flags->are_known = ck_flag_next(&given, &reader) == CUKILN_OK) && given.flag) {
        const char *word = ck_arena_printf(arena, "--%s%s%.*s", given.flag->name,
                                           given.value.size ? "=" : "", CK_STR_ARG(given.value));

        if (!word || !CK_PUSH(arena, flags->words, flags->count, word))
            return ck_no_memory();
        flags->shape_code |= !ck_is_listed(ck_str_of(word), harmless);
    }
    flags->shape_code |= !flags->are_known;
    return CUKILN_OK;
}
