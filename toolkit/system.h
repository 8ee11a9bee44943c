/* Running the tools of a build, and making files. `cukiln build` is for Linux alone. */
#ifndef CK_TOOLKIT_SYSTEM_H
#define CK_TOOLKIT_SYSTEM_H

#include "base/os_disk.h"

/*
 * A list of words that ends with a NULL. It starts as {arena}. Like a ck_buf it remembers running
 * out of memory, which a NULL word also stands for.
 */
typedef struct ck_words {
    ck_arena *arena;
    const char **items;
    size_t count;
    bool failed;
} ck_words;

void ck_words_add(ck_words *words, const char *word);
void ck_words_printf(ck_words *words, const char *format, ...) CK_PRINTF(2, 3);
void ck_words_add_all(ck_words *words, const char *const *items, size_t count);
#define CK_WORDS_ADD(words, ...)                                                                   \
    ck_words_add_all((words), (const char *[]){__VA_ARGS__},                                       \
                     sizeof(const char *[]){__VA_ARGS__} / sizeof(const char *))

/* Adds the words of a text, which blanks separate, and in which quotes and backslashes escape. */
void ck_words_split(ck_words *words, ck_str text);

/* The same for a file's text. */
cukiln_status ck_words_read(ck_words *words, const char *path);

bool ck_words_have(const ck_words *words, const char *word);
cukiln_status ck_words_status(const ck_words *words);

/* How a program ended, and what it wrote. */
typedef struct ck_run {
    int status;            /* as a shell gives it */
    ck_str output, errors; /* a NUL follows each */
} ck_run;

/* Runs a program, which is looked for on PATH, and waits. Its own failure is a result. */
cukiln_status ck_run_program(ck_run *run, const ck_words *words);

/* The same, but the program's failure is ours, with its messages after `doing`. */
cukiln_status ck_run_checked(ck_run *run, const ck_words *words, const char *doing);

/*
 * Gives the line of a compiler's messages that best says why it failed, or NULL if it did not. One
 * that was killed says nothing about its input, and is a failure of ours.
 */
cukiln_status ck_run_problem(const char **problem, ck_arena *arena, const ck_run *run);

/* Writes what the program wrote to our own streams. */
void ck_run_show(const ck_run *run);

/* Becomes the program. Returns only if that fails. */
cukiln_status ck_become_program(const ck_words *words);

/* The first program of this name in a list of folders; NULL if there is none. */
const char *ck_find_program(ck_arena *arena, const char *name, const char *folders);

/* "folder/name". Out of memory it gives a path that can't be used, and so fails later. */
const char *ck_join(ck_arena *arena, const char *folder, const char *name);

bool ck_exists(const char *path);

cukiln_status ck_write_file(const char *path, ck_str bytes, bool is_program);
cukiln_status ck_make_link(const char *path, const char *target);

/* Makes a folder with a new name in `parent`, or if that is NULL, in the temporary folder. */
cukiln_status ck_make_scratch_folder(const char **path, ck_arena *arena, const char *parent);
void ck_remove_folder(const char *path);

/* Adds the functions that one table of an ELF file has `defined`, or else the symbols it needs. */
cukiln_status ck_symbols_list(ck_words *names, const char *path, const char *table, bool defined);

/* The temporary folder of the `cukiln build` that this runs under; NULL if there is none. */
const char *ck_build_folder(void);

/* Adds a line, which starts with its kind, to what `cukiln build` reads when its command ends. */
void ck_tell_build(const char *kind, const char *text);

/* A build tool may hide our output, so `cukiln build` prints the notes when its command ends. */
void ck_note(const char *format, ...) CK_PRINTF(1, 2);

#endif
