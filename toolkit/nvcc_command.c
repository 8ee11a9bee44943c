/* Reading nvcc's arguments. A flag that is not listed here takes no separate value, and is kept. */
#include "toolkit/nvcc_command.h"

#include "source/text/word_list.h"

#include <string.h>

enum { MAX_OPTION_FILES = 256 };

/* Each list has names without their dashes. First those whose value may be the next word. */
static const char arch_flags[] = "arch gpu-architecture code gpu-code gencode generate-code";
static const char file_flags[] = "optf options-file";
static const char output_flags[] =
    "o output-file odir output-directory MF dependency-output MT dependency-target-name keep-dir "
    "time run-args t threads l library L library-path Xlinker linker-options Xnvlink "
    "nvlink-options Xarchive archive-options fdevice-time-trace";
static const char compile_flags[] =
    "include pre-include D define-macro U undefine-macro I include-path isystem system-include "
    "ccbin compiler-bindir arbin archiver-binary ldir libdevice-directory target-dir "
    "target-directory opt-info optimization-info O optimize dopt ftemplate-backtrace-limit "
    "ftemplate-depth Xcompiler compiler-options Xptxas ptxas-options Xcudafe Xcicc Xfatbin "
    "fatbin-options split-compile split-compile-extended maxrregcount diag-error diag-suppress "
    "diag-warn jtd jump-table-density frandom-seed x std m machine cudart cudadevrt rdc "
    "relocatable-device-code default-stream ftz prec-div prec-sqrt fmad Werror e entries "
    "compress-mode Ofc Ofast-compile static-global-template-stub "
    "device-entity-has-hidden-visibility";

static const char lto_flags[] = "dlto dlink-time-opt lto gen-opt-lto";
static const char keep_flags[] = "keep save-temps";
static const char compile_goals[] = "c compile dc device-c dw device-w cuda";
static const char preprocess_goals[] =
    "E preprocess M generate-dependencies MM generate-nonsystem-dependencies";
static const char other_goals[] =
    "ptx cubin fatbin optix-ir ltoir V version h help arch-ls list-gpu-arch code-ls list-gpu-code";
static const char other_output_flags[] =
    "MD generate-dependencies-with-compile MMD generate-nonsystem-dependencies-with-compile MP "
    "generate-dependency-targets dlink device-link link lib run shared v verbose dryrun clean "
    "clean-targets";

typedef struct command_reader {
    ck_nvcc_command *command;
    ck_words others; /* inputs that are CUDA only with -x cu */
    bool all_is_cuda, keeps, asks_for_any_arch;
    const char *keep_folder;
} command_reader;

/* One flag: its name, its value, and the words that it was. */
typedef struct given_flag {
    ck_str name;
    const char *value;
    const char *const *words;
    size_t count;
} given_flag;

static given_flag flag_at(const ck_words *words, size_t index)
{
    const char *word = words->items[index], *name = word + strspn(word, "-");
    given_flag flag = {
        {name, name == word ? 0 : strcspn(name, "=")}, NULL, &words->items[index], 1};

    if (flag.name.size && name[flag.name.size]) {
        flag.value = name + flag.name.size + 1;
    } else if (index + 1 < words->count &&
               (ck_is_listed(flag.name, arch_flags) || ck_is_listed(flag.name, file_flags) ||
                ck_is_listed(flag.name, output_flags) || ck_is_listed(flag.name, compile_flags))) {
        flag.value = words->items[index + 1];
        flag.count = 2;
    }
    return flag;
}

/* Puts the words of each file of options in the place of the flag that names it. */
static cukiln_status expand_files(ck_words *words)
{
    for (size_t i = 0, files = 0; i < words->count;) {
        given_flag flag = flag_at(words, i);
        ck_words expanded = {words->arena};
        ck_str path;

        if (!flag.value || !ck_is_listed(flag.name, file_flags)) {
            i += flag.count;
            continue;
        }
        if (++files > MAX_OPTION_FILES)
            return ck_fail(CUKILN_ERROR_LIMIT, "the options file %s includes itself", flag.value);
        ck_words_add_all(&expanded, words->items, i);
        for (ck_str rest = ck_str_of(flag.value); ck_str_next(&path, &rest, ",");) {
            const char *name = ck_arena_str(words->arena, path);
            CK_TRY(name ? ck_words_read(&expanded, name) : ck_no_memory());
        }
        ck_words_add_all(&expanded, flag.words + flag.count, words->count - i - flag.count);
        *words = expanded;
    }
    return ck_words_status(words);
}

/* The value is such as "sm_80", "native" or "arch=compute_80,code=[sm_80,compute_80]". */
static cukiln_status read_archs(command_reader *self, given_flag flag)
{
    ck_nvcc_command *command = self->command;
    ck_str word;
    ck_arch arch;

    command->has_arch_flags = true;
    for (ck_str rest = ck_str_of(flag.value); ck_str_next(&word, &rest, ",=[]\"\\ ");) {
        bool is_lto = ck_str_take(&word, "lto_"), is_real = ck_str_take(&word, "sm_");

        command->wanted_lto |= is_lto;
        self->asks_for_any_arch |= ck_is_listed(word, "native all all-major");
        if (!(is_lto || is_real || ck_str_take(&word, "compute_")) ||
            !ck_arch_parse_number(&arch, word))
            continue;
        CK_TRY(ck_arch_list_add(&command->asked, command->kept.arena, arch));
        /* With -arch=sm_90a, nvcc makes plain compute_90 code too. */
        if (is_real && ck_is_listed(flag.name, "arch gpu-architecture"))
            CK_TRY(ck_arch_list_add(&command->asked, command->kept.arena, (ck_arch){arch.sm}));
    }
    return CUKILN_OK;
}

static void read_input(command_reader *self, const char *path)
{
    if (ck_str_ends(ck_str_of(path), ".cu"))
        ck_words_add(&self->command->sources, path);
    else if (!ck_is_listed(ck_str_of(strrchr(path, '.')), ".o .obj .a .so"))
        ck_words_add(&self->others, path);
}

static void read_flag(command_reader *self, given_flag flag)
{
    ck_nvcc_command *command = self->command;
    ck_nvcc_goal goal = ck_is_listed(flag.name, other_goals)        ? CK_NVCC_OTHER
                        : ck_is_listed(flag.name, preprocess_goals) ? CK_NVCC_PREPROCESS
                        : ck_is_listed(flag.name, compile_goals)    ? CK_NVCC_COMPILE
                                                                    : CK_NVCC_LINK;
    ck_str digits = flag.name;

    command->goal = goal > command->goal ? goal : command->goal;
    command->has_threads |= ck_is_listed(flag.name, "t threads") ||
                            (ck_str_take(&digits, "t") && ck_is_digit(digits.data[0]));
    self->keeps |= ck_is_listed(flag.name, keep_flags);
    if (ck_is_listed(flag.name, "o output-file"))
        command->output = flag.value;
    else if (ck_str_is(flag.name, "keep-dir"))
        self->keep_folder = flag.value;
    else if (ck_str_is(flag.name, "x"))
        self->all_is_cuda = ck_str_is(ck_str_of(flag.value), "cu");

    if (ck_is_listed(flag.name, "rdc relocatable-device-code dc device-c"))
        command->is_relocatable = !ck_str_is(ck_str_of(flag.value), "false");
    if (ck_is_listed(flag.name, "dc device-c"))
        ck_words_add(&command->flags, "-rdc=true");
    else if (goal == CK_NVCC_LINK && !ck_is_listed(flag.name, output_flags) &&
             !ck_is_listed(flag.name, other_output_flags) && !ck_is_listed(flag.name, keep_flags))
        ck_words_add_all(&command->flags, flag.words, flag.count);
}

cukiln_status ck_nvcc_command_read(ck_nvcc_command *command, const ck_words *given)
{
    ck_arena *arena = given->arena;
    command_reader self = {command, {arena}, .keep_folder = "."};
    ck_words words = {arena};

    *command = (ck_nvcc_command){.kept = {arena}, .flags = {arena}, .sources = {arena}};
    ck_words_split(&words, ck_str_of(ck_env("NVCC_PREPEND_FLAGS")));
    ck_words_add_all(&words, given->items, given->count);
    ck_words_split(&words, ck_str_of(ck_env("NVCC_APPEND_FLAGS")));
    CK_TRY(expand_files(&words));
    for (size_t i = 0; i < words.count;) {
        given_flag flag = flag_at(&words, i);

        i += flag.count;
        if (flag.value && ck_is_listed(flag.name, arch_flags)) {
            CK_TRY(read_archs(&self, flag));
        } else if (ck_is_listed(flag.name, lto_flags)) {
            command->wanted_lto = true;
        } else {
            ck_words_add_all(&command->kept, flag.words, flag.count);
            flag.name.size ? read_flag(&self, flag) : read_input(&self, flag.words[0]);
        }
    }
    if (self.all_is_cuda)
        ck_words_add_all(&command->sources, self.others.items, self.others.count);
    if (self.asks_for_any_arch)
        CK_TRY(ck_arch_list_add(&command->asked, arena, (ck_arch){CK_OLDEST_SM}));
    command->keep_folder = self.keeps ? self.keep_folder : NULL;
    CK_TRY(ck_words_status(&self.others));
    CK_TRY(ck_words_status(&command->flags));
    CK_TRY(ck_words_status(&command->sources));
    return ck_words_status(&command->kept);
}
