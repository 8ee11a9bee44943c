/*
 * GCC links through a program named collect2, which it looks for in COMPILER_PATH first. Ours sees
 * to it that our libcudart is taken even where a build has a folder of its own for NVIDIA's, as
 * conda's Python and many a Makefile do, or names that library by its path, as CMake does.
 */
#include "toolkit/wrappers.h"

#include "source/text/word_list.h"
#include "toolkit/runtime_library.h"
#include "toolkit/settings.h"

#include <string.h>

static bool names_cudart(const char *word)
{
    ck_str name = ck_str_of(word[0] == '-' ? word : ck_basename(word));

    if (ck_is_listed(name, "-lcudart -lcudart_static"))
        return true;
    (void)ck_str_take(&name, "-l:");
    return ck_is_listed(name, "libcudart.so libcudart.so.* libcudart_static.a");
}

/* GCC has put all its own folders in the variable. Other thin toolkits may be there too. */
static const char *find_real_program(ck_arena *arena)
{
    const char *real = NULL;
    ck_str rest = ck_str_of(ck_env("COMPILER_PATH")), folder;

    while (!real && ck_str_next(&folder, &rest, ":")) {
        const char *path = ck_arena_str(arena, folder);
        if (!ck_exists(ck_join(arena, path, "../" CK_SETTINGS_FILE)))
            real = ck_find_program(arena, "collect2", path);
    }
    return real ? real : "ld";
}

/* Each linker has its own words for an undefined symbol, but all name it. */
static cukiln_status explain_failure(ck_arena *arena, const char *libraries, ck_str messages)
{
    ck_words lacking = {arena};
    ck_str word;

    CK_TRY(ck_words_read(&lacking, ck_join(arena, libraries, CK_LACKING_FILE)));
    for (size_t i = 0; i < lacking.count; i++) {
        const char *name = lacking.items[i];
        bool is_named = false;

        for (ck_str rest = messages; !is_named && ck_str_next(&word, &rest, " `'\n");)
            is_named = ck_str_is(word, name);
        if (is_named)
            ck_note("the link failed, as cukiln's runtime lacks %s; %s", name,
                    ck_function_takes_our_symbols(name)
                        ? "it works only if NVIDIA's runtime has the kernels, so do without it, or "
                          "build without cukiln"
                        : "to take it from NVIDIA's runtime, give --with-cudart to cukiln build");
    }
    return CUKILN_OK;
}

static void add_runtime(ck_words *words, const ck_words *given, const char *libraries)
{
    const char *runtime = ck_join(words->arena, libraries, "libcudart.so");

    /* A -Bstatic that was meant for libcudart must not reach the C libraries that ours needs. */
    if (ck_words_have(given, "-static"))
        ck_words_add(words, runtime);
    else
        CK_WORDS_ADD(words, "--push-state", "-Bdynamic", runtime, "--pop-state");
    /* Another library's copy of a template's kernel would launch through that library's runtime. */
    if (ck_words_have(given, "-shared"))
        ck_words_add(words, "-Bsymbolic-functions");
}

/* Thrust's and CUB's namespaces hold the list of a file's archs, as in _SM_750_800_NS. */
static void note_differing_variants(const char *text)
{
    if (strstr(text, "_SM_") && strstr(text, "_NS"))
        ck_note("a function with Thrust's or CUB's types is undefined; if its file was built for "
                "other archs than its caller's, give --arch to build all files for the same ones");
}

cukiln_status ck_linker_main(int *exit_status, const ck_words *arguments)
{
    ck_arena *arena = arguments->arena;
    ck_words given = {arena}, words = {arena}, unchanged = {arena};
    ck_toolkit_settings settings;
    const char *output = "a.out";
    bool links_cudart = false;
    ck_run run;

    CK_TRY(ck_toolkit_settings_read(&settings, arena, "/proc/self/exe"));
    const char *libraries = ck_join(arena, settings.root, "lib64"),
               *real = find_real_program(arena);
    for (size_t i = 0; i < arguments->count; i++) {
        const char *word = arguments->items[i];
        if (word[0] != '@' || ck_words_read(&given, word + 1) != CUKILN_OK)
            ck_words_add(&given, word);
    }
    CK_TRY(ck_words_status(&given));
    ck_words_add(&words, real);
    for (size_t i = 0; i < given.count; i++) {
        ck_str before = ck_str_of(i ? given.items[i - 1] : "");
        const char *word = given.items[i];

        if (strcmp(word, "-l") == 0 && i + 1 < given.count)
            word = ck_arena_printf(arena, "-l%s", given.items[++i]);
        output = ck_str_is(before, "-o") ? word : output;
        if (word && names_cudart(word) && !ck_is_listed(before, "-o -soname -h --exclude-libs")) {
            add_runtime(&words, &given, libraries);
            links_cudart = true;
        } else {
            ck_words_add(&words, word);
        }
    }
    if (!links_cudart) {
        ck_words_add(&unchanged, real);
        ck_words_add_all(&unchanged, arguments->items, arguments->count);
        return ck_become_program(&unchanged);
    }
    CK_TRY(ck_run_program(&run, &words));
    ck_run_show(&run);
    if ((*exit_status = run.status)) {
        note_differing_variants(run.errors.data);
        return explain_failure(arena, libraries, run.errors);
    }
    /* In a shared library, such a symbol would show only at import. */
    ck_words undefined = {arena};
    (void)ck_symbols_list(&undefined, output, ".dynsym", false);
    for (size_t i = 0; i < undefined.count; i++)
        note_differing_variants(undefined.items[i]);
    ck_tell_build("linked", output);
    return CUKILN_OK;
}
