/* Our nvcc. It compiles for the planned variants, and leaves out those that the code rules out. */
#include "toolkit/wrappers.h"

#include "base/os_limits.h"
#include "toolkit/nvcc_job.h"

#include <stdlib.h>
#include <string.h>

/* What one variant of a file with PyTorch's headers takes while it compiles. */
#define BYTES_PER_VARIANT (UINT64_C(2560) << 20)

/* The build tool runs many of us at once, so each takes only its share of the memory. */
static cukiln_status choose_threads(size_t *threads)
{
    const char *setting = ck_env("MAX_JOBS");
    uint64_t jobs = setting ? strtoul(setting, NULL, 10) : 0;
    ck_limits limits;

    CK_TRY(ck_limits_read(&limits));
    uint64_t fit = limits.memory / BYTES_PER_VARIANT / (jobs ? jobs : limits.cpus);
    *threads = fit > limits.cpus ? limits.cpus : fit ? fit : 1;
    return CUKILN_OK;
}

static ck_words real_command(const ck_nvcc_job *job, const ck_arch *variants, size_t count)
{
    ck_words words = {job->arena};

    CK_WORDS_ADD(&words, job->settings.nvcc, "-Wno-deprecated-gpu-targets");
    /* No unit need have the arch of a device-link step, as the real link is made at run time. */
    if (job->command.goal == CK_NVCC_LINK) {
        ck_words_printf(&words, "-L%s/lib64", job->settings.root);
        ck_words_add(&words, "-Xnvlink=--disable-warnings");
    }
    for (size_t i = 0; i < count; i++) {
        ck_short_text name = ck_arch_format((ck_arch){variants[i].sm, variants[i].suffix, true});
        ck_words_printf(&words, "-gencode=arch=%s,code=%s", name.text, name.text);
    }
    ck_words_add_all(&words, job->command.kept.items, job->command.kept.count);
    return words;
}

/* The name of a source without its folder and its ending, as nvcc names what it makes of it. */
static ck_str stem(const char *source)
{
    const char *name = ck_basename(source), *dot = strrchr(name, '.');

    return (ck_str){name, dot ? (size_t)(dot - name) : strlen(name)};
}

static cukiln_status check_kept_ptx(const char **problem, const ck_nvcc_job *job,
                                    const ck_arch_list *variants, const char *folder)
{
    const ck_words *sources = &job->command.sources;

    for (size_t i = 0; !*problem && i < sources->count * variants->count; i++) {
        ck_arch arch = variants->items[i % variants->count];
        ck_short_text name = ck_arch_format((ck_arch){arch.sm, arch.suffix, true});
        bool is_named = variants->count > 1;
        const char *path = ck_arena_printf(job->arena, "%s/%.*s%s%s.ptx", folder,
                                           CK_STR_ARG(stem(sources->items[i / variants->count])),
                                           is_named ? "." : "", is_named ? name.text : "");
        if (!path)
            return ck_no_memory();
        if (ck_exists(path))
            CK_TRY(ck_job_check_ptx(problem, job->arena, job, path, arch));
    }
    return CUKILN_OK;
}

/* `problem` is set if nvcc succeeded, but made PTX that could never be assembled. */
static cukiln_status compile(ck_run *run, const char **problem, const ck_nvcc_job *job,
                             const ck_arch_list *variants)
{
    ck_words words = real_command(job, variants->items, variants->count);
    const char *folder = job->command.keep_folder ? job->command.keep_folder : job->scratch;

    if (!job->command.keep_folder)
        CK_WORDS_ADD(&words, "--keep", "--keep-dir", folder);
    if (!job->command.has_threads && job->threads > 1)
        ck_words_printf(&words, "--threads=%zu", job->threads);
    *problem = NULL;
    CK_TRY(ck_run_program(run, &words));
    return run->status ? CUKILN_OK : check_kept_ptx(problem, job, variants, folder);
}

/*
 * Finds the variants that do compile. Where one fails, the next arch up is tried in its place. The
 * newest is tried from the start, so that a plain mistake in the source is soon known for one.
 */
static cukiln_status find_working(ck_arch_list *working, const ck_nvcc_job *job,
                                  const ck_arch_list *planned)
{
    const ck_arch_list *allowed = &job->allowed;
    size_t count = allowed->count;
    const char **problems = ck_arena_alloc(job->arena, count, sizeof *problems);
    bool *wanted = ck_arena_alloc(job->arena, 3 * count, sizeof *wanted);
    bool *tried = wanted + count, *needed = tried + count, goes_on = false;

    if (!problems || !wanted)
        return ck_no_memory();
    for (size_t i = 0; i < count; i++) {
        needed[i] = ck_archs_have(planned, allowed->items[i]);
        wanted[i] = needed[i] || i + 1 == count;
    }
    do {
        bool any_works = false;

        CK_TRY(ck_job_try_archs(problems, job, wanted));
        for (size_t i = 0; i < count; i++)
            any_works |= (tried[i] |= wanted[i]) && !problems[i];
        goes_on = false;
        for (size_t i = 0; any_works && i < count; i++) {
            needed[i] |= i > 0 && needed[i - 1] && problems[i - 1];
            goes_on |= wanted[i] = needed[i] && !tried[i];
        }
    } while (goes_on);

    for (size_t i = 0; i < count; i++)
        if (needed[i] && !problems[i])
            CK_TRY(ck_arch_list_add(working, job->arena, allowed->items[i]));
    for (size_t i = 0; working->count && i < count; i++)
        if (problems[i] && ck_archs_have(planned, allowed->items[i]))
            ck_note("%s is not built for %s, as it does not compile there: %s",
                    job->command.sources.items[0], ck_arch_format(allowed->items[i]).text,
                    problems[i]);
    return CUKILN_OK;
}

static bool is_same_list(const ck_arch_list *a, const ck_arch_list *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = ck_arch_equal(a->items[i], b->items[i]);
    return same;
}

/* Make would take the output for a good one. */
static cukiln_status fail_bad_ptx(const ck_nvcc_job *job, const char *problem)
{
    const ck_nvcc_command *command = &job->command;

    if (command->output && ck_file_stat(command->output).kind == CK_FILE_REGULAR)
        (void)ck_disk_remove(command->output);
    for (size_t i = 0; !command->output && i < command->sources.count; i++) {
        const char *object =
            ck_arena_printf(job->arena, "%.*s.o", CK_STR_ARG(stem(command->sources.items[i])));
        (void)ck_disk_remove(object && command->goal == CK_NVCC_COMPILE ? object : "a.out");
    }
    return ck_fail(CUKILN_ERROR_COMPILE, "%s can't be assembled for any arch: %s",
                   command->sources.items[0], problem);
}

static void add_notes(const ck_nvcc_job *job)
{
    const ck_toolkit_settings *settings = &job->settings;
    const ck_arch_list *wanted = settings->chosen.count ? &settings->chosen : &settings->known;
    const ck_arch_list *asked = &job->command.asked;

    if (asked->count && asked->items[0].sm > wanted->items[0].sm &&
        job->allowed.items[0].sm > wanted->items[0].sm)
        ck_note("the project's own flags start at sm_%d, so older GPUs are left out",
                asked->items[0].sm);
    if (job->command.wanted_lto)
        ck_note("link-time optimisation is left out, so calls between files are not inlined");
    for (size_t i = 0; i < job->command.sources.count; i++)
        ck_tell_build("compiled", job->command.sources.items[i]);
}

static cukiln_status compile_variants(int *exit_status, const ck_nvcc_job *job)
{
    ck_arch_list variants = {0}, working = {0};
    ck_arch_reading *readings = NULL;
    const char *problem = NULL;
    ck_run run;

    if (job->settings.chosen.count || job->allowed.count == 1) {
        variants = job->allowed;
    } else {
        CK_TRY(ck_job_read_code(&readings, job));
        CK_TRY(ck_variants_thin_out(&variants, job->arena, &job->allowed, readings));
    }
    CK_TRY(compile(&run, &problem, job, &variants));
    if ((run.status || problem) && job->allowed.count > 1)
        CK_TRY(find_working(&working, job, &variants));
    if (working.count && !is_same_list(&working, &variants))
        CK_TRY(compile(&run, &problem, job, &working));
    ck_run_show(&run);
    if (problem)
        return fail_bad_ptx(job, problem);
    if ((*exit_status = run.status) == 0)
        add_notes(job);
    return CUKILN_OK;
}

cukiln_status ck_nvcc_main(int *exit_status, const ck_words *arguments)
{
    ck_nvcc_job job = {arguments->arena};
    const ck_nvcc_command *command = &job.command;

    CK_TRY(ck_toolkit_settings_read(&job.settings, job.arena, "/proc/self/exe"));
    CK_TRY(ck_nvcc_command_read(&job.command, arguments));
    if (command->goal == CK_NVCC_OTHER ||
        (command->goal == CK_NVCC_PREPROCESS && !command->has_arch_flags)) {
        ck_words words = {job.arena};

        ck_words_add(&words, job.settings.nvcc);
        ck_words_add_all(&words, arguments->items, arguments->count);
        return ck_become_program(&words);
    }
    unsetenv("NVCC_PREPEND_FLAGS");
    unsetenv("NVCC_APPEND_FLAGS");
    CK_TRY(ck_variants_allowed(&job.allowed, job.arena, &job.settings, &command->asked));
    if (command->goal == CK_NVCC_PREPROCESS || command->sources.count == 0) {
        ck_words words = real_command(&job, job.allowed.items, 1);
        return ck_become_program(&words);
    }
    CK_TRY(choose_threads(&job.threads));
    CK_TRY(ck_make_scratch_folder(&job.scratch, job.arena, ck_build_folder()));
    cukiln_status status = compile_variants(exit_status, &job);
    ck_remove_folder(job.scratch);
    return status;
}
