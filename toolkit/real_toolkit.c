/* A toolkit, conda, NVIDIA's wheels and Debian each lay the files out in another way. nvcc knows.
 */
#include "toolkit/real_toolkit.h"

#include "toolkit/nvcc_command.h"
#include "toolkit/settings.h"

#include <string.h>

enum { OLDEST_NVCC = 11040 };

static const char how_to_get[] =
    "\n  fix: install the nvcc of the CUDA version that your PyTorch or driver has, in one of "
    "these ways:\n"
    "    pip install 'cuda-toolkit[nvcc,cccl]==13.0.*'\n"
    "    conda install -c conda-forge cuda-nvcc cuda-cudart-dev cuda-version=12.9\n"
    "    or NVIDIA's CUDA toolkit, with CUDA_HOME set to its folder";

static const char *in_toolkit(ck_arena *arena, const char *root)
{
    return root ? ck_find_program(arena, "bin/nvcc", root) : NULL;
}

/* In the order in which CMake and then PyTorch would choose. */
static cukiln_status find_nvcc(const char **nvcc, ck_arena *arena)
{
    const char *named = ck_env("CUDACXX"), *home = ck_env("CUDA_HOME");

    if (named) {
        *nvcc = !strchr(named, '/') ? ck_find_program(arena, named, ck_env("PATH"))
                : ck_exists(named)  ? named
                                    : NULL;
        return *nvcc ? CUKILN_OK
                     : ck_fail(CUKILN_ERROR_NO_COMPILER,
                               "CUDACXX is %s, which is no program\n  fix: set it to the path of "
                               "nvcc alone, or unset it",
                               named);
    }
    if (home)
        return (*nvcc = in_toolkit(arena, home))
                   ? CUKILN_OK
                   : ck_fail(CUKILN_ERROR_NO_COMPILER, "CUDA_HOME is %s, which has no bin/nvcc%s",
                             home, how_to_get);
    if ((*nvcc = in_toolkit(arena, ck_env("CUDA_PATH"))) ||
        (*nvcc = ck_find_program(arena, "nvcc", ck_env("PATH"))) ||
        (*nvcc = in_toolkit(arena, ck_env("CONDA_PREFIX"))) ||
        (*nvcc = in_toolkit(arena, "/usr/local/cuda:/opt/cuda")))
        return CUKILN_OK;
    return ck_fail(CUKILN_ERROR_NO_COMPILER,
                   "no nvcc was found in CUDA_HOME, CUDA_PATH, PATH, CONDA_PREFIX, /usr/local/cuda "
                   "or /opt/cuda%s",
                   how_to_get);
}

/* What follows `start` in the text, up to the first of `stops`; "" if it is not there. */
static ck_str text_after(ck_str text, const char *start, const char *stops)
{
    const char *found = strstr(text.data, start);

    found = found ? found + strlen(start) : "";
    return (ck_str){found, strcspn(found, stops)};
}

/* The user's standing flags may name the host compiler, but also archs that this nvcc refuses. */
static cukiln_status ask(ck_run *run, ck_arena *arena, const char *nvcc, const char *question)
{
    ck_words given = {arena}, words = {arena};
    ck_nvcc_command command;

    ck_words_split(&given, ck_str_of(question));
    CK_TRY(ck_nvcc_command_read(&command, &given));
    CK_WORDS_ADD(&words, "env", "-u", "NVCC_PREPEND_FLAGS", "-u", "NVCC_APPEND_FLAGS", nvcc);
    ck_words_add_all(&words, command.kept.items, command.kept.count);
    return ck_run_checked(run, &words, "use nvcc");
}

static cukiln_status read_version_and_archs(ck_real_toolkit *toolkit, ck_arena *arena)
{
    ck_str line;
    ck_arch arch;
    ck_run run;

    CK_TRY(ask(&run, arena, toolkit->nvcc, "--version"));
    const char *release = ck_arena_str(arena, text_after(run.output, ", release ", ","));
    if (!release)
        return ck_no_memory();
    if (ck_version_parse(&toolkit->version, release) != CUKILN_OK || toolkit->version < OLDEST_NVCC)
        return ck_fail(CUKILN_ERROR_NO_COMPILER, "%s is not nvcc %s or later%s", toolkit->nvcc,
                       ck_version_format(OLDEST_NVCC).text, how_to_get);
    CK_TRY(ask(&run, arena, toolkit->nvcc, "--list-gpu-arch"));
    while (ck_str_next(&line, &run.output, "\n"))
        if (ck_str_take(&line, "compute_") && ck_arch_parse_number(&arch, line) && !arch.suffix)
            CK_TRY(ck_arch_list_add(&toolkit->known, arena, arch));
    return toolkit->known.count
               ? CUKILN_OK
               : ck_fail(CUKILN_ERROR_NO_COMPILER, "%s lists no archs", toolkit->nvcc);
}

/* Adds the folders that exist among the flags in one of the settings that a dry run prints. */
static void add_folders(ck_words *folders, ck_str dry_run, const char *setting, const char *flag)
{
    ck_words words = {folders->arena};

    ck_words_split(&words, text_after(dry_run, setting, "\n"));
    folders->failed |= words.failed;
    for (size_t i = 0; i < words.count; i++) {
        ck_str word = ck_str_of(words.items[i]);
        const char *folder = NULL;

        if (ck_str_take(&word, flag) && !ck_str_ends(word, "/stubs") &&
            ck_path_real(&folder, folders->arena, word.data) == CUKILN_OK)
            ck_words_add(folders, folder);
    }
}

static cukiln_status read_layout(ck_real_toolkit *toolkit, ck_arena *arena)
{
    ck_words headers = {arena};
    ck_run run;

    CK_TRY(ask(&run, arena, toolkit->nvcc, "--dryrun -E -x cu /dev/null"));
    if (!(toolkit->tools = ck_arena_str(arena, text_after(run.errors, "#$ _HERE_=", "\n"))))
        return ck_no_memory();
    CK_TRY(ck_path_real(&toolkit->tools, arena, toolkit->tools));
    add_folders(&headers, run.errors, "#$ INCLUDES=", "-I");
    ck_words_add(&headers, "/usr/include");
    add_folders(&toolkit->libraries, run.errors, "#$ LIBRARIES=", "-L");
    /* The wheel's nvcc names a lib64 that is not there. */
    if (toolkit->libraries.count == 0)
        ck_words_add(&toolkit->libraries,
                     ck_join(arena, ck_path_folder(arena, toolkit->tools), "lib"));
    CK_TRY(ck_words_status(&headers));
    CK_TRY(ck_words_status(&toolkit->libraries));
    toolkit->headers = headers.items[0];

    int major = toolkit->version / 1000;
    for (size_t i = toolkit->libraries.count; i-- > 0;) {
        const char *path =
            ck_arena_printf(arena, "%s/libcudart.so.%d%s", toolkit->libraries.items[i], major,
                            major == 11 ? ".0" : "");
        toolkit->cudart = path && ck_exists(path) ? path : toolkit->cudart;
    }
    if (toolkit->cudart && ck_exists(ck_join(arena, toolkit->headers, "cuda_runtime_api.h")))
        return CUKILN_OK;
    return ck_fail(CUKILN_ERROR_NO_COMPILER,
                   "%s has no CUDA runtime: building needs its headers in %s and libcudart.so.%d "
                   "in %s%s",
                   toolkit->nvcc, toolkit->headers, major, toolkit->libraries.items[0], how_to_get);
}

cukiln_status ck_real_toolkit_find(ck_real_toolkit *toolkit, ck_arena *arena)
{
    ck_toolkit_settings outer;
    const char *real = NULL;

    *toolkit = (ck_real_toolkit){.libraries = {arena}};
    CK_TRY(find_nvcc(&toolkit->nvcc, arena));
    CK_TRY(ck_path_absolute(&toolkit->nvcc, arena, toolkit->nvcc));
    /* nvcc looks for its files beside the path that it was run by. A link to ccache must stay. */
    CK_TRY(ck_path_real(&real, arena, toolkit->nvcc));
    if (strcmp(ck_basename(real), "nvcc") == 0)
        toolkit->nvcc = real;
    /* One `cukiln build` may run inside another. */
    if (ck_toolkit_settings_read(&outer, arena, toolkit->nvcc) == CUKILN_OK)
        toolkit->nvcc = outer.nvcc;
    CK_TRY(read_version_and_archs(toolkit, arena));
    return read_layout(toolkit, arena);
}
