/* Checking the PTX of a source's variants. */
#include "toolkit/ptx_check.h"

#include "base/str_map.h"

#include <string.h>

static cukiln_status run_ptxas(ck_run *run, ck_arena *arena, const ck_nvcc_job *job,
                               const char *path, ck_arch arch)
{
    const char *ptxas = ck_join(arena, job->settings.root, "bin/ptxas");
    ck_words words = {arena};

    CK_WORDS_ADD(&words, ck_exists(ptxas) ? ptxas : "ptxas", "-O0", path, "-o");
    ck_words_printf(&words, "%s/%s.checked", job->scratch, ck_arch_format(arch).text);
    ck_words_printf(&words, "-arch=%s", ck_arch_format(arch).text);
    if (arch.ptx || job->command.is_relocatable)
        ck_words_add(&words, "--compile-only");
    return ck_run_program(run, &words);
}

cukiln_status ck_ptx_check(const char **problem, ck_arena *arena, const ck_nvcc_job *job,
                           const char *path, ck_arch arch, bool thorough)
{
    ck_run run;

    *problem = NULL;
    CK_TRY(run_ptxas(&run, arena, job, path, (ck_arch){arch.sm, arch.suffix, true}));
    if (run.status == 0 && thorough) {
        CK_TRY(run_ptxas(&run, arena, job, path, (ck_arch){arch.sm, arch.suffix}));
        /* Any other failure may come only from leaving the optimiser out. */
        if (!strstr(run.errors.data, "Unresolved extern") && !strstr(run.errors.data, "too much"))
            return CUKILN_OK;
    }
    CK_TRY(ck_run_problem(problem, arena, &run));
    /* The path and the line before this are those of a file that is about to be removed. */
    const char *words_start = *problem ? strstr(*problem, "  : ") : NULL;
    *problem = words_start ? words_start + strlen("  : ") : *problem;
    return CUKILN_OK;
}

/* The first variants in which a kernel has code, and in which it has none; 0 until there is one. */
typedef struct kernel_archs {
    ck_arch with_code, without;
} kernel_archs;

/* nvcc writes one statement to a line, and a kernel's own braces at the start of theirs. */
static cukiln_status find_difference(const char **kernel, kernel_archs *archs, ck_str_map *seen,
                                     ck_arena *arena, ck_str ptx, ck_arch arch)
{
    ck_str line, name = {0};
    bool in_body = false, has_code = false;

    while (!*kernel && ck_str_next(&line, &ptx, "\n")) {
        const char *entry =
            in_body ? NULL : memmem(line.data, line.size, ".entry ", strlen(".entry "));
        ck_str text = ck_str_trim(line);

        if (entry) {
            ck_str rest = {entry, line.size - (size_t)(entry - line.data)};
            (void)(ck_str_take(&rest, ".entry ") && ck_str_next(&name, &rest, "("));
        } else if (name.size && !in_body) {
            in_body = ck_str_is(line, "{");
            has_code = false;
        } else if (in_body && !ck_str_is(line, "}")) {
            has_code |= ck_str_ends(text, ";") && text.data[0] != '.' && !ck_str_is(text, "ret;");
        }
        /* A body is read up to its first instruction, or else to its end. */
        if (!in_body || (!has_code && !ck_str_is(line, "}")))
            continue;
        kernel_archs *known = ck_str_map_get_or_alloc(seen, arena, name, sizeof *known);
        if (!known)
            return ck_no_memory();
        ck_arch *first = has_code ? &known->with_code : &known->without;
        *first = first->sm ? *first : arch;
        *archs = *known;
        if (known->with_code.sm && known->without.sm && !(*kernel = ck_arena_str(arena, name)))
            return ck_no_memory();
        name.size = 0;
        in_body = false;
    }
    return CUKILN_OK;
}

cukiln_status ck_ptx_note_empty_kernels(ck_arena *arena, const char *source,
                                        const ck_arch_list *variants, const char *const *paths)
{
    const char *kernel = NULL;
    ck_str_map seen = {0};
    kernel_archs archs = {0};
    ck_str ptx;

    for (size_t i = 0; !kernel && i < variants->count; i++) {
        if (ck_file_map(&ptx, paths[i]).kind)
            continue;
        cukiln_status status =
            find_difference(&kernel, &archs, &seen, arena, ptx, variants->items[i]);
        ck_file_unmap(ptx);
        CK_TRY(status);
    }
    if (kernel)
        ck_note("in %s, the kernel %.200s does nothing on %s, though it has code for %s", source,
                kernel, ck_arch_format(archs.without).text, ck_arch_format(archs.with_code).text);
    return CUKILN_OK;
}
