/* Choosing a file's variants. */
#include "toolkit/variants.h"

#include <limits.h>

bool ck_archs_have(const ck_arch_list *list, ck_arch arch)
{
    for (size_t i = 0; i < list->count; i++)
        if (ck_arch_equal(list->items[i], arch))
            return true;
    return false;
}

ck_short_text ck_ptx_name(ck_arch arch)
{
    return ck_arch_format((ck_arch){arch.sm, arch.suffix, true});
}

/* Half precision and its atomics, tensor cores, bfloat16 and asynchronous copies, and clusters. */
bool ck_starts_generation(int older, int sm)
{
    static const int firsts[] = {60, 70, 80, 90};

    for (size_t i = 0; i < CK_COUNT(firsts); i++)
        if (older < firsts[i] && firsts[i] <= sm)
            return true;
    return false;
}

/*
 * Plain variants start at the oldest arch that was asked for. If the newest were asked for only as
 * `a` or `f`, they also end before those: such code may do nothing at all when it is built plain.
 */
static void find_plain_range(int *first, int *end, const ck_arch_list *asked)
{
    *first = asked->count ? asked->items[0].sm : 0;
    *end = INT_MAX;
    for (size_t i = 0; i < asked->count; i++) {
        ck_arch arch = asked->items[i];

        if (!arch.suffix)
            *end = INT_MAX;
        else if (*end == INT_MAX && !ck_archs_have(asked, (ck_arch){arch.sm}))
            *end = arch.sm;
    }
}

/* Whether one of the GPUs of --arch would take this variant. `next` is the next plain one's arch.
 */
static bool is_chosen(const ck_arch_list *chosen, ck_arch arch, int next)
{
    for (size_t i = 0; i < chosen->count; i++) {
        ck_arch gpu = chosen->items[i];

        if (arch.suffix ? ck_arch_runs_on((ck_arch){arch.sm, arch.suffix, true}, gpu.sm)
                        : !gpu.suffix && arch.sm <= gpu.sm && gpu.sm < next)
            return true;
    }
    return chosen->count == 0;
}

cukiln_status ck_variants_allowed(ck_arch_list *allowed, ck_arena *arena,
                                  const ck_toolkit_settings *settings, const ck_arch_list *asked)
{
    const ck_arch_list *known = &settings->known, *chosen = &settings->chosen;
    const ck_arch_list *with_suffixes[] = {asked, chosen};
    int first = 0, end = 0;

    find_plain_range(&first, &end, asked);
    for (size_t i = 0; i < known->count; i++) {
        ck_arch arch = known->items[i];
        bool is_last = i + 1 == known->count || known->items[i + 1].sm >= end;

        if (first <= arch.sm && arch.sm < end &&
            is_chosen(chosen, arch, is_last ? INT_MAX : known->items[i + 1].sm))
            CK_TRY(ck_arch_list_add(allowed, arena, arch));
    }
    for (size_t list = 0; list < CK_COUNT(with_suffixes); list++) {
        for (size_t i = 0; i < with_suffixes[list]->count; i++) {
            ck_arch arch = with_suffixes[list]->items[i];

            if (arch.suffix && arch.sm >= first && ck_archs_have(known, (ck_arch){arch.sm}) &&
                is_chosen(chosen, arch, 0))
                CK_TRY(ck_arch_list_add(allowed, arena, arch));
        }
    }
    /* The file must still be built. If nvcc does not know this arch, it will say so itself. */
    return allowed->count ? CUKILN_OK : ck_arch_list_add(allowed, arena, asked->items[0]);
}

cukiln_status ck_variants_thin_out(ck_arch_list *variants, ck_arena *arena,
                                   const ck_arch_list *allowed, const ck_arch_reading *readings)
{
    size_t last = SIZE_MAX; /* the plain one before */

    for (size_t i = 0; i < allowed->count; i++) {
        ck_arch arch = allowed->items[i];

        if (arch.suffix || last == SIZE_MAX || readings[i].is_wanted ||
            ck_starts_generation(allowed->items[last].sm, arch.sm) ||
            !ck_hash_equal(readings[i].code, readings[last].code))
            CK_TRY(ck_arch_list_add(variants, arena, arch));
        if (!arch.suffix)
            last = i;
    }
    return CUKILN_OK;
}
