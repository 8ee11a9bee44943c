/* Preprocessing and compiling a command's sources for single archs, to learn which it needs. */
#include "toolkit/nvcc_job.h"

#include "base/str_map.h"
#include "base/tasks.h"
#include "toolkit/ptx_check.h"

#include <string.h>

/* One task for each allowed arch. It keeps its results in its own arena. */
typedef struct arch_tasks {
    const ck_nvcc_job *job;
    const bool *wanted;
    cukiln_status (*run)(struct arch_tasks *self, ck_arena *arena, size_t index);
    ck_arch_reading *readings;
    const char **problems;
    ck_arena *arenas;
} arch_tasks;

static cukiln_status run_task(void *data, size_t index)
{
    arch_tasks *self = data;

    return self->wanted[index] ? self->run(self, &self->arenas[index], index) : CUKILN_OK;
}

static cukiln_status run_tasks(arch_tasks *self)
{
    const ck_nvcc_job *job = self->job;
    ck_tasks tasks = {job->allowed.count, run_task, self};

    if (!(self->arenas = ck_arena_alloc(job->arena, tasks.count, sizeof *self->arenas)))
        return ck_no_memory();
    cukiln_status status = ck_tasks_run(&tasks, job->threads);
    for (size_t i = 0; i < job->allowed.count; i++) {
        if (self->problems && self->wanted[i] && self->problems[i] &&
            !(self->problems[i] = ck_arena_text(job->arena, self->problems[i])))
            status = ck_no_memory();
        ck_arena_free(&self->arenas[i]);
    }
    return status;
}

/* `goal` is "-E" or "-ptx". Gives the path of the result. */
static cukiln_status run_nvcc(ck_run *run, const char **output, ck_arena *arena,
                              const ck_nvcc_job *job, const char *goal, const char *source,
                              ck_arch arch)
{
    ck_words words = {arena};

    *output = ck_join(arena, job->scratch, ck_ptx_name(arch).text);
    ck_words_add(&words, job->settings.nvcc);
    ck_words_add_all(&words, job->command.flags.items, job->command.flags.count);
    ck_words_printf(&words, "-gencode=arch=%s,code=%s", ck_ptx_name(arch).text,
                    ck_ptx_name(arch).text);
    CK_WORDS_ADD(&words, CK_QUIET_FLAGS, goal, source, "-o", *output);
    return ck_run_program(run, &words);
}

/* ---- Whether the project's own code differs between archs ---- */

static bool contains(ck_str text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

/* What one text of the project's own says that it needs. */
typedef struct code_needs {
    bool asks_for_arch, uses_fp8, uses_cub;
    bool reaches_cub; /* through any header */
} code_needs;

static void note_needs(code_needs *needs, ck_str text)
{
    static const char *const arch_words[] = {"CUDA_ARCH", "MINIMUM_ARCH", "PTX_ARCH", "NV_IF_",
                                             "NV_DISPATCH"};

    for (size_t i = 0; i < CK_COUNT(arch_words); i++)
        needs->asks_for_arch |= contains(text, arch_words[i]);
    needs->uses_fp8 |= contains(text, "cuda_fp8") || contains(text, "cuda_fp4");
    needs->uses_cub |= contains(text, "cub/") || contains(text, "thrust/");
}

typedef struct code_reader {
    const ck_nvcc_job *job;
    ck_arena *arena;
    ck_str_map is_own; /* by a file's name: a bool */
    ck_buf own_code;
    code_needs needs;
} code_reader;

/* The generations cover what the toolkit's and PyTorch's headers do with the arch. */
static cukiln_status enter_file(bool *is_own, code_reader *self, ck_str name)
{
    bool *known = ck_str_map_get(&self->is_own, name);
    const char *path = NULL;
    ck_str text;

    if (known) {
        *is_own = *known;
        return CUKILN_OK;
    }
    if (!(known = ck_str_map_get_or_alloc(&self->is_own, self->arena, name, sizeof *known)) ||
        !(path = ck_arena_str(self->arena, name)))
        return ck_no_memory();
    bool is_file = ck_path_real(&path, self->arena, path) == CUKILN_OK;
    self->needs.reaches_cub |=
        ck_str_ends(name, "cub/util_device.cuh") || ck_str_ends(name, "../util_device.cuh");
    ck_str below = ck_str_of(is_file ? path : "");
    *is_own = *known = !ck_str_starts(name, "<") && !contains(name, "/torch/include/") &&
                       !(ck_str_take(&below, self->job->settings.headers) && below.data[0] == '/');
    if (*is_own && is_file && !ck_file_map(&text, path).kind) {
        note_needs(&self->needs, text);
        ck_file_unmap(text);
    } else if (*is_own) {
        /* Its name is escaped, or comes from a #line, so assume the most. */
        self->needs.asks_for_arch = true;
    }
    return CUKILN_OK;
}

/* A line such as `# 12 "file.h" 2` says where the lines after it come from. */
static cukiln_status read_preprocessed(code_reader *self, ck_str text)
{
    bool is_own = true;
    ck_str line, piece;

    while (ck_str_next(&line, &text, "\n")) {
        if (ck_str_starts(line, "# ") && line.size > 2 && ck_is_digit(line.data[2])) {
            (void)ck_str_next(&piece, &line, "\"");
            if (ck_str_next(&piece, &line, "\"") && !ck_str_ends(piece, "//"))
                CK_TRY(enter_file(&is_own, self, piece));
        } else if (is_own) {
            line = ck_str_trim(line);
            ck_buf_add(&self->own_code, line.data, line.size);
        }
    }
    return ck_buf_status(&self->own_code);
}

/* An arch for which a source stops with #error gets no code, and so differs from those that work.
 */
static cukiln_status read_sources(code_reader *self, ck_arch arch)
{
    const ck_words *sources = &self->job->command.sources;

    for (size_t i = 0; i < sources->count; i++) {
        const char *path = NULL;
        ck_str text;
        ck_run run;

        CK_TRY(run_nvcc(&run, &path, self->arena, self->job, "-E", sources->items[i], arch));
        self->needs.asks_for_arch |= run.status != 0;
        if (run.status || ck_file_map(&text, path).kind)
            continue;
        cukiln_status status = read_preprocessed(self, text);
        ck_file_unmap(text);
        (void)ck_disk_remove(path);
        CK_TRY(status);
    }
    return CUKILN_OK;
}

static cukiln_status read_code(ck_hash *code, code_needs *needs, ck_arena *arena,
                               const ck_nvcc_job *job, size_t index)
{
    code_reader reader = {job, arena};
    cukiln_status status = read_sources(&reader, job->allowed.items[index]);

    *code = ck_hash_of(ck_buf_str(&reader.own_code));
    *needs = reader.needs;
    ck_buf_free(&reader.own_code);
    return status;
}

static cukiln_status read_code_task(arch_tasks *self, ck_arena *arena, size_t index)
{
    code_needs needs;

    return read_code(&self->readings[index].code, &needs, arena, self->job, index);
}

/*
 * In CUDA 11, all files of a library share the kernel by which CUB learns the arch. So each must
 * have a variant wherever CUB's tuning changes, or it could be launched with another's.
 */
static bool is_wanted(code_needs needs, const ck_nvcc_job *job, int sm)
{
    bool is_cuda_11 = job->settings.known.items[0].sm < 50;

    return (needs.uses_fp8 && sm == 89) || (needs.uses_cub && sm == 100) ||
           (needs.reaches_cub && is_cuda_11 && sm >= 50 && sm < 70);
}

cukiln_status ck_job_read_code(ck_arch_reading **readings, const ck_nvcc_job *job)
{
    size_t count = job->allowed.count;
    bool *wanted = ck_arena_alloc(job->arena, count, sizeof *wanted);
    code_needs needs;
    ck_hash first;

    if (!wanted || !(*readings = ck_arena_alloc(job->arena, count, sizeof **readings)))
        return ck_no_memory();
    CK_TRY(read_code(&first, &needs, job->arena, job, 0));
    for (size_t i = 0; i < job->command.flags.count; i++)
        note_needs(&needs, ck_str_of(job->command.flags.items[i]));
    for (size_t i = 0; i < count; i++) {
        ck_arch arch = job->allowed.items[i];

        (*readings)[i] = (ck_arch_reading){first, is_wanted(needs, job, arch.sm)};
        wanted[i] = i > 0 && needs.asks_for_arch && !arch.suffix;
    }
    return run_tasks(&(arch_tasks){job, wanted, read_code_task, *readings});
}

/* ---- Whether the code compiles for an arch ---- */

static cukiln_status try_arch_task(arch_tasks *self, ck_arena *arena, size_t index)
{
    const ck_nvcc_job *job = self->job;
    const char **problem = &self->problems[index], *path = NULL;
    ck_arch arch = job->allowed.items[index];
    ck_run run;

    *problem = NULL;
    for (size_t i = 0; !*problem && i < job->command.sources.count; i++) {
        CK_TRY(run_nvcc(&run, &path, arena, job, "-ptx", job->command.sources.items[i], arch));
        CK_TRY(ck_run_problem(problem, arena, &run));
        if (!*problem)
            CK_TRY(ck_ptx_check(problem, arena, job, path, arch, true));
    }
    return CUKILN_OK;
}

cukiln_status ck_job_try_archs(const char **problems, const ck_nvcc_job *job, const bool *wanted)
{
    return run_tasks(&(arch_tasks){job, wanted, try_arch_task, .problems = problems});
}
