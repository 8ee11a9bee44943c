/* A thin toolkit is named by a hash of all that went into it, and appears whole or not at all. */
#include "toolkit/thin_toolkit.h"

#include "base/hash.h"
#include "compile/header_folder.h"
#include "fleet/targets.h"
#include "source/text/word_list.h"
#include "toolkit/runtime_library.h"
#include "toolkit/settings.h"
#include "toolkit/variants.h"

#include <string.h>

enum { MAX_PROGRAM_SIZE = 1 << 30, NAME_SIZE = 16 };

typedef struct toolkit_maker {
    ck_arena *arena;
    ck_real_toolkit real;
    ck_runtime_recipe runtime;
    ck_toolkit_settings settings;
    ck_str stored_settings, own_program;
    ck_words libraries; /* the real toolkit's, but for its libcudart */
    const char *library_folder;
} toolkit_maker;

static cukiln_status read_chosen_archs(toolkit_maker *self, const char *text)
{
    const ck_arch_list *known = &self->real.known;
    ck_arch_list listed;

    if (!text[0])
        return CUKILN_OK;
    CK_TRY(ck_targets_read_archs(&listed, self->arena, text));
    for (size_t i = 0; !(listed.words & (CK_ARCHS_ALL | CK_ARCHS_ALL_MAJOR)) && i < listed.count;
         i++) {
        ck_arch arch = {listed.items[i].sm, listed.items[i].suffix};

        if (arch.sm < known->items[0].sm ||
            (arch.suffix && !(ck_archs_have(known, (ck_arch){arch.sm}) &&
                              ck_arch_has_suffix(arch.sm, arch.suffix, self->real.version))))
            return ck_fail(CUKILN_ERROR_NO_COMPILER,
                           "nvcc %s at %s can't compile for %s\n  fix: leave it out of --arch, or "
                           "set CUDA_HOME to %s toolkit",
                           ck_version_format(self->real.version).text, self->real.nvcc,
                           ck_arch_format(arch).text,
                           arch.sm < known->items[0].sm ? "an older" : "a newer");
        CK_TRY(ck_arch_list_add(&self->settings.chosen, self->arena, arch));
    }
    return CUKILN_OK;
}

static cukiln_status read_own_files(toolkit_maker *self)
{
    static const char *const places[] = {CK_HELPER_TO_LIB "/libcukiln.a", "../../lib/libcukiln.a"};
    const char *own = NULL;
    ck_buf program = {0};

    CK_TRY(ck_path_real(&own, self->arena, "/proc/self/exe"));
    cukiln_status status = ck_file_read(&program, NULL, own, MAX_PROGRAM_SIZE);
    self->own_program = ck_buf_move(self->arena, &program);
    CK_TRY(status);
    for (size_t i = 0; i < CK_COUNT(places); i++) {
        self->runtime.libcukiln = ck_join(self->arena, ck_path_folder(self->arena, own), places[i]);
        if (ck_exists(self->runtime.libcukiln))
            return self->own_program.data ? CUKILN_OK : ck_no_memory();
    }
    return ck_fail(CUKILN_ERROR_NOT_FOUND, "%s is missing\n  fix: install all of cukiln again",
                   self->runtime.libcukiln);
}

static cukiln_status add_file_hash(ck_buf *identity, const char *path)
{
    ck_str bytes;

    CK_TRY(ck_os_check(ck_file_map(&bytes, path), "read", path));
    ck_buf_add_text(identity, ck_hash_format(ck_hash_of(bytes)).text);
    ck_file_unmap(bytes);
    return CUKILN_OK;
}

/* The toolkit's libraries count, as one that is installed later needs a link. */
static cukiln_status identify_libraries(ck_buf *identity, const toolkit_maker *self)
{
    ck_buf_printf(identity, "%d %s", self->runtime.with_cudart,
                  ck_hash_format(ck_hash_of(self->own_program)).text);
    ck_buf_put_text(identity, self->real.headers);
    ck_buf_put_text(identity, self->real.cudart);
    ck_buf_put_text(identity, ck_env("CC") ? ck_env("CC") : "");
    for (size_t i = 0; i < self->libraries.count; i++)
        ck_buf_put_text(identity, self->libraries.items[i]);
    CK_TRY(add_file_hash(identity, self->runtime.libcukiln));
    return add_file_hash(identity, self->real.cudart);
}

/* The folder may be that of a whole conda environment, or the system's. */
static cukiln_status list_libraries(ck_words *paths, const ck_words *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        const char **names = NULL;
        size_t count = 0;

        CK_TRY(ck_folder_list(&names, &count, paths->arena, folders->items[i]));
        for (size_t j = 0; j < count; j++)
            if (ck_is_listed(ck_str_of(names[j]), "libcu* libnv* libnpp* libnccl* stubs cmake") &&
                !ck_is_listed(ck_str_of(names[j]), "libcudart* libcurl* libcups*"))
                ck_words_add(paths, ck_join(paths->arena, folders->items[i], names[j]));
    }
    return ck_words_status(paths);
}

static cukiln_status link_those_present(ck_arena *arena, const char *to, const char *from,
                                        const char *names)
{
    ck_words words = {arena};

    ck_words_split(&words, ck_str_of(names));
    for (size_t i = 0; i < words.count; i++)
        if (ck_exists(ck_join(arena, from, words.items[i])))
            CK_TRY(ck_make_link(ck_join(arena, to, words.items[i]),
                                ck_join(arena, from, words.items[i])));
    return ck_words_status(&words);
}

static cukiln_status fill_libraries(const toolkit_maker *self, const char *draft)
{
    for (size_t i = 0; i < self->libraries.count; i++) {
        const char *path = self->libraries.items[i];
        CK_TRY(ck_make_link(ck_join(self->arena, draft, ck_basename(path)), path));
    }
    return ck_runtime_library_make(self->arena, &self->runtime, draft, self->library_folder);
}

static cukiln_status fill_root(const toolkit_maker *self, const char *root)
{
    ck_arena *arena = self->arena;
    const char *bin = ck_join(arena, root, "bin"), *linker = ck_join(arena, root, "linker");
    const char *include = ck_join(arena, root, "include");
    const char *folders[] = {bin, linker, include};
    /* The system's own folder must keep its place in a compiler's search. */
    bool has_own_headers = strcmp(self->real.headers, "/usr/include") != 0;

    for (size_t i = 0; i < CK_COUNT(folders) - has_own_headers; i++)
        CK_TRY(ck_os_check(ck_disk_make_folders(folders[i]), "make", folders[i]));
    if (has_own_headers)
        CK_TRY(ck_make_link(include, self->real.headers));
    CK_TRY(ck_make_link(ck_join(arena, root, "lib64"), self->library_folder));
    CK_TRY(ck_make_link(ck_join(arena, root, "lib"), "lib64"));
    CK_TRY(link_those_present(arena, root, ck_path_folder(arena, self->real.tools),
                              "nvvm extras version.json"));
    CK_TRY(
        link_those_present(arena, bin, self->real.tools,
                           "ptxas nvlink fatbinary bin2c cuobjdump nvdisasm nvprune cu++filt crt"));
    /* A copy, as it finds the settings by its own path, and must outlive an upgrade of cukiln. */
    CK_TRY(ck_write_file(ck_join(arena, bin, "nvcc"), self->own_program, true));
    CK_TRY(ck_make_link(ck_join(arena, linker, "collect2"), "../bin/nvcc"));
    return ck_write_file(ck_join(arena, root, CK_SETTINGS_FILE), self->stored_settings, false);
}

static cukiln_status make_parent(const char **parent, ck_arena *arena)
{
    const char *cache = ck_arena_str(arena, ck_str_trim(ck_str_of(ck_env("CUKILN_CACHE"))));

    if (!cache)
        return ck_no_memory();
    if (cache[0] && !ck_str_is_nocase(ck_str_of(cache), "off"))
        CK_TRY(ck_path_absolute(&cache, arena, cache));
    /* These characters can't stand in PATH, in a linker's script or in most Makefiles. */
    cukiln_status status = ck_private_folder_make(parent, arena, CK_HEADERS_IN_CACHE,
                                                  cache[0] ? cache : NULL, "toolkits");
    if (status != CUKILN_OK || strpbrk(*parent, ":;,\"' \t\n$\\"))
        status = ck_private_folder_make(parent, arena, CK_HEADERS_IN_TEMP, NULL, "toolkits");
    return status;
}

/* Sets `*folder` before it calls `fill`, which it does only if there is no such folder yet. */
static cukiln_status make_once(const char **folder, toolkit_maker *self, const ck_buf *identity,
                               cukiln_status (*fill)(const toolkit_maker *, const char *))
{
    const char *parent = NULL, *draft = NULL;
    ck_hash_hex name = ck_hash_format(ck_hash_of(ck_buf_str(identity)));

    CK_TRY(ck_buf_status(identity));
    CK_TRY(make_parent(&parent, self->arena));
    name.text[NAME_SIZE] = '\0';
    *folder = ck_join(self->arena, parent, name.text);
    if (ck_exists(*folder))
        return CUKILN_OK;
    CK_TRY(ck_make_scratch_folder(&draft, self->arena, parent));
    cukiln_status status = fill(self, draft);
    /* Another build may have made the same folder meanwhile. */
    if (status == CUKILN_OK) {
        ck_os_error error = ck_disk_rename(draft, *folder);
        status = ck_exists(*folder) ? CUKILN_OK : ck_os_check(error, "make", *folder);
    }
    ck_remove_folder(draft);
    return status;
}

/* The libraries take seconds to make, so toolkits for different arch lists share them. */
static cukiln_status find_or_make(toolkit_maker *self, ck_buf *identity)
{
    CK_TRY(list_libraries(&self->libraries, &self->real.libraries));
    CK_TRY(identify_libraries(identity, self));
    CK_TRY(make_once(&self->library_folder, self, identity, fill_libraries));
    ck_buf_put_str(identity, self->stored_settings);
    return make_once(&self->settings.root, self, identity, fill_root);
}

static void prepend(ck_words *environment, const char *name, const char *root, const char *folder)
{
    const char *rest = ck_env(name);

    ck_words_printf(environment, "%s=%s/%s%s%s", name, root, folder, rest ? ":" : "",
                    rest ? rest : "");
}

/* With these lists set, neither PyTorch nor CMake asks for a GPU. */
static cukiln_status add_arch_lists(ck_words *environment, const ck_toolkit_settings *settings)
{
    static const char *const variables[] = {"TORCH_CUDA_ARCH_LIST", "CUDAARCHS"};
    ck_buf torch = {0}, cmake = {0};
    ck_arch_list candidates = {0};

    CK_TRY(ck_variants_allowed(&candidates, environment->arena, settings, &(ck_arch_list){0}));
    /* Of the lists that are being replaced, the `a` and `f` targets stay. */
    for (size_t v = 0; !settings->chosen.count && v < CK_COUNT(variables); v++) {
        ck_arch_list earlier = {0};

        (void)ck_arch_list_parse(&earlier, environment->arena, ck_str_of(ck_env(variables[v])));
        for (size_t i = 0; i < earlier.count; i++) {
            ck_arch arch = {earlier.items[i].sm, earlier.items[i].suffix};
            if (arch.suffix && ck_archs_have(&settings->known, (ck_arch){arch.sm}))
                CK_TRY(ck_arch_list_add(&candidates, environment->arena, arch));
        }
    }
    for (size_t i = 0; i < candidates.count; i++) {
        const char suffix[] = {candidates.items[i].suffix, '\0'};
        int sm = candidates.items[i].sm;

        /* A plain arch stays beside its `a` or `f` target, which would otherwise end the list. */
        bool has_suffixed_twin = i + 1 < candidates.count && candidates.items[i + 1].sm == sm;
        if (i && !settings->chosen.count && !suffix[0] && !has_suffixed_twin &&
            !ck_starts_generation(candidates.items[i - 1].sm, sm))
            continue;
        ck_buf_printf(&torch, "%s%s%s", i ? ";" : "", ck_sm_format(sm).text, suffix);
        ck_buf_printf(&cmake, "%s%d%s", i ? ";" : "", sm, suffix);
    }
    ck_words_printf(environment, "TORCH_CUDA_ARCH_LIST=%s+PTX", ck_buf_text(&torch));
    ck_words_printf(environment, "CUDAARCHS=%s", ck_buf_text(&cmake));
    environment->failed |= torch.failed || cmake.failed;
    ck_buf_free(&torch);
    ck_buf_free(&cmake);
    return ck_words_status(environment);
}

cukiln_status ck_thin_toolkit_prepare(ck_words *environment, const char *arch, bool with_cudart)
{
    static const char *const roots[] = {"CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"};
    toolkit_maker self = {environment->arena, .runtime = {&self.real, .with_cudart = with_cudart}};
    ck_buf stored = {0}, identity = {0};

    CK_TRY(ck_real_toolkit_find(&self.real, self.arena));
    self.settings = (ck_toolkit_settings){NULL, self.real.nvcc, self.real.headers, self.real.known};
    CK_TRY(read_chosen_archs(&self, arch));
    ck_toolkit_settings_write(&stored, &self.settings);
    if (!(self.stored_settings = ck_buf_move(self.arena, &stored)).data)
        return ck_no_memory();
    CK_TRY(read_own_files(&self));
    self.libraries.arena = self.arena;
    cukiln_status status = find_or_make(&self, &identity);
    ck_buf_free(&identity);
    CK_TRY(status);

    const char *root = self.settings.root;
    for (size_t i = 0; i < CK_COUNT(roots); i++)
        ck_words_printf(environment, "%s=%s", roots[i], root);
    ck_words_printf(environment, "CUDACXX=%s/bin/nvcc", root);
    if (ck_env("PYTORCH_NVCC"))
        ck_words_printf(environment, "PYTORCH_NVCC=%s/bin/nvcc", root);
    prepend(environment, "PATH", root, "bin");
    prepend(environment, "LIBRARY_PATH", root, "lib64");
    prepend(environment, "COMPILER_PATH", root, "linker");
    /* Without it, many a setup.py finds no GPU and leaves its kernels out. */
    if (!ck_env("FORCE_CUDA"))
        ck_words_add(environment, "FORCE_CUDA=1");
    return add_arch_lists(environment, &self.settings);
}
