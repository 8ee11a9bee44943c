/* The calls to Linux that lib/base has no use for. */
#include "toolkit/system.h"

#include "base/os_self.h"
#include "base/posix/posix.h"
#include "image/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TEXT_SIZE = 1 << 30, OPEN_FOLDERS = 16 };

void ck_words_add(ck_words *words, const char *word)
{
    /* The array has one more item than `count`, which is the NULL. */
    size_t size = words->items ? words->count + 1 : 0;

    if (words->failed || !word || (!size && !CK_PUSH(words->arena, words->items, size, NULL)) ||
        !CK_PUSH(words->arena, words->items, size, NULL))
        words->failed = true;
    else
        words->items[words->count++] = word;
}

void ck_words_printf(ck_words *words, const char *format, ...)
{
    ck_buf word = {0};
    va_list values;

    va_start(values, format);
    ck_buf_vprintf(&word, format, values);
    va_end(values);
    ck_words_add(words, ck_buf_move(words->arena, &word).data);
}

void ck_words_add_all(ck_words *words, const char *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ck_words_add(words, items[i]);
}

void ck_words_split(ck_words *words, ck_str text)
{
    while ((text = ck_str_trim(text)).size) {
        ck_buf word = {0};
        char quote = 0;
        size_t i = 0;

        for (; i < text.size && (quote || ck_str_trim((ck_str){text.data + i, 1}).size); i++) {
            char c = text.data[i];
            if (c == '\\' && quote != '\'' && i + 1 < text.size)
                ck_buf_add(&word, &text.data[++i], 1);
            else if (quote ? c == quote : c == '"' || c == '\'')
                quote = (char)(quote ? 0 : c);
            else
                ck_buf_add(&word, &c, 1);
        }
        ck_words_add(words, ck_buf_move(words->arena, &word).data);
        text = (ck_str){text.data + i, text.size - i};
    }
}

cukiln_status ck_words_read(ck_words *words, const char *path)
{
    ck_buf text = {0};
    cukiln_status status = ck_file_read(&text, NULL, path, MAX_TEXT_SIZE);

    ck_words_split(words, ck_buf_str(&text));
    ck_buf_free(&text);
    return status;
}

bool ck_words_have(const ck_words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return true;
    return false;
}

cukiln_status ck_words_status(const ck_words *words)
{
    return words->failed ? ck_no_memory() : CUKILN_OK;
}

/* Gives 0 or an errno. */
static int run_into(int *status, const ck_words *words, ck_file *const *files)
{
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    int error = posix_spawn_file_actions_init(&actions);

    if (error)
        return error;
    for (int i = 0; i < 2 && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, ck_fd_of(files[i]), STDOUT_FILENO + i);
    if (!error)
        error =
            posix_spawnp(&child, words->items[0], &actions, NULL, (char **)words->items, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!error && waitpid(child, status, 0) < 0)
        error = errno == EINTR ? 0 : errno;
    *status = WIFSIGNALED(*status) ? 128 + WTERMSIG(*status) : WEXITSTATUS(*status);
    return error;
}

static ck_str read_back(ck_arena *arena, ck_file *file)
{
    size_t size = ck_file_stat_open(file).size;
    char *room = ck_arena_alloc(arena, size + 1, 1);
    ck_str text = {0};

    if (room)
        (void)ck_file_read_at(&text, file, room, size, 0);
    return (ck_str){room, text.size};
}

cukiln_status ck_run_program(ck_run *run, const ck_words *words)
{
    ck_file *files[2] = {NULL, NULL};

    *run = (ck_run){0};
    CK_TRY(ck_words_status(words));
    ck_os_error error = ck_memory_file_new(&files[0], "output");
    if (!error.kind)
        error = ck_memory_file_new(&files[1], "errors");
    /* nvcc's tools may write at the same time. */
    for (int i = 0; i < 2 && !error.kind; i++)
        (void)fcntl(ck_fd_of(files[i]), F_SETFL, O_APPEND);
    if (!error.kind)
        error = ck_errno_error(run_into(&run->status, words, files));
    if (!error.kind) {
        run->output = read_back(words->arena, files[0]);
        run->errors = read_back(words->arena, files[1]);
    }
    ck_file_close(files[0]);
    ck_file_close(files[1]);
    CK_TRY(ck_os_check(error, "run", words->items[0]));
    return run->output.data && run->errors.data ? CUKILN_OK : ck_no_memory();
}

cukiln_status ck_run_checked(ck_run *run, const ck_words *words, const char *doing)
{
    CK_TRY(ck_run_program(run, words));
    if (run->status == 0)
        return CUKILN_OK;
    return ck_fail(CUKILN_ERROR_COMPILE, "cannot %s:\n%.*s", doing,
                   CK_STR_ARG(ck_str_trim(run->errors.size ? run->errors : run->output)));
}

cukiln_status ck_run_problem(const char **problem, ck_arena *arena, const ck_run *run)
{
    const char *text = run->errors.data, *line = strstr(text, "error");

    *problem = NULL;
    if (run->status == 0)
        return CUKILN_OK;
    if (run->status == 128 + SIGKILL || strstr(text, "Killed") ||
        strstr(text, "died due to signal"))
        return ck_fail(CUKILN_ERROR_LIMIT,
                       "a compiler was killed:\n%s  fix: if memory ran out, lower MAX_JOBS", text);
    for (line = line ? line : text; line > text && line[-1] != '\n';)
        line--;
    *problem = ck_arena_str(arena, (ck_str){line, strcspn(line, "\n")});
    return *problem ? CUKILN_OK : ck_no_memory();
}

void ck_run_show(const ck_run *run)
{
    (void)fwrite(run->output.data, 1, run->output.size, stdout);
    (void)fflush(stdout);
    (void)fwrite(run->errors.data, 1, run->errors.size, stderr);
}

cukiln_status ck_become_program(const ck_words *words)
{
    CK_TRY(ck_words_status(words));
    execvp(words->items[0], (char **)words->items);
    return ck_os_check(ck_errno_error(errno), "run", words->items[0]);
}

const char *ck_find_program(ck_arena *arena, const char *name, const char *folders)
{
    ck_str folder;

    for (ck_str rest = ck_str_of(folders); ck_str_next(&folder, &rest, ":");) {
        const char *path = ck_arena_printf(arena, "%.*s/%s", CK_STR_ARG(folder), name);
        ck_file_info file = ck_file_stat(path ? path : "");

        if (file.kind == CK_FILE_REGULAR && file.mode & CK_MODE_ANY_EXECUTE)
            return path;
    }
    return NULL;
}

const char *ck_join(ck_arena *arena, const char *folder, const char *name)
{
    const char *path = folder ? ck_arena_printf(arena, "%s/%s", folder, name) : NULL;

    return path ? path : "/dev/null/out of memory";
}

bool ck_exists(const char *path)
{
    return ck_file_stat(path).kind != CK_FILE_ABSENT;
}

cukiln_status ck_write_file(const char *path, ck_str bytes, bool is_program)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, is_program ? 0755 : 0644);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "wb");
    bool written = file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size;

    written = file && fclose(file) == 0 && written;
    return ck_os_check(ck_errno_error(written ? 0 : errno), "write", path);
}

/* A link that is there already stays. */
cukiln_status ck_make_link(const char *path, const char *target)
{
    bool made = symlink(target, path) == 0 || errno == EEXIST;

    return ck_os_check(ck_errno_error(made ? 0 : errno), "make", path);
}

cukiln_status ck_make_scratch_folder(const char **path, ck_arena *arena, const char *parent)
{
    if (!parent)
        parent = ck_env("TMPDIR") ? ck_env("TMPDIR") : "/tmp";
    char *name = ck_arena_printf(arena, "%s/cukiln-XXXXXX", parent);
    if (!name)
        return ck_no_memory();
    *path = mkdtemp(name);
    return ck_os_check(ck_errno_error(*path ? 0 : errno), "make a folder in", parent);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file;
    (void)type;
    (void)place;
    (void)remove(path);
    return 0;
}

void ck_remove_folder(const char *path)
{
    (void)nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *ck_build_folder(void)
{
    const char *folder = ck_env("CUKILN_BUILD_FOLDER");

    return folder && ck_disk_check_writable(folder).kind == CK_OS_OK ? folder : NULL;
}

void ck_tell_build(const char *kind, const char *text)
{
    char path[CK_PATH_MAX];

    if (!ck_build_folder())
        return;
    (void)snprintf(path, sizeof path, "%s/notes", ck_build_folder());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0) {
        (void)dprintf(fd, "%s %.*s\n", kind, (int)strcspn(text, "\n"), text);
        close(fd);
    }
}

void ck_note(const char *format, ...)
{
    ck_buf text = {0};
    va_list values;

    va_start(values, format);
    ck_buf_vprintf(&text, format, values);
    va_end(values);
    if (!ck_build_folder())
        (void)fprintf(stderr, "cukiln: note: %s\n", ck_buf_text(&text));
    ck_tell_build("note", ck_buf_text(&text));
    ck_buf_free(&text);
}

cukiln_status ck_symbols_list(ck_words *names, const char *path, const char *table, bool defined)
{
    ck_elf_section symbols = {0}, strings = {0};
    Elf64_Sym symbol;
    ck_str file;
    ck_elf elf;

    CK_TRY(ck_os_check(ck_file_map(&file, path), "read", path));
    bool is_whole = ck_elf_open(&elf, file) && ck_elf_section_named(&symbols, &elf, table) &&
                    ck_elf_section_at(&strings, &elf, symbols.link);
    for (size_t at = 0; is_whole && ck_peek(&symbol, sizeof symbol, symbols.bytes, at);
         at += sizeof symbol) {
        ck_str name = ck_str_of(ck_elf_string(strings.bytes, symbol.st_name));
        if (defined ? symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC
                    : symbol.st_shndx == SHN_UNDEF)
            ck_words_add(names, ck_arena_str(names->arena, name));
    }
    ck_file_unmap(file);
    return is_whole ? ck_words_status(names)
                    : ck_fail(CUKILN_ERROR_CORRUPT, "cannot read the symbols of %s", path);
}
