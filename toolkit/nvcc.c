/* Our nvcc. It compiles for the planned variants, and leaves out those that the code rules out. */
#include "toolkit/wrappers.h"

#include "base/os_limits.h"
#include "toolkit/ptx_check.h"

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

    CK_WORDS_ADD(&words, job->settings.nvcc, CK_QUIET_FLAGS);
    /* No unit need have the arch of a device-link step, as the real link is made at run time. */
    if (job->command.goal == CK_NVCC_LINK) {
        ck_words_printf(&words, "-L%s/lib64", job->settings.root);
        ck_words_add(&words, "-Xnvlink=--disable-warnings");
    }
    for (size_t i = 0; i < count; i++) {
        ck_short_text name = ck_ptx_name(variants[i]);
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

/* Two sources of one name would overwrite each other's kept files. */
static bool can_keep_files(const ck_words *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        for (size_t j = 0; j < i; j++)
            if (ck_str_equal(stem(sources->items[i]), stem(sources->items[j])))
                return false;
    return true;
}

static cukiln_status check_kept_ptx(const char **problem, const ck_nvcc_job *job,
                                    const char *source, const ck_arch_list *variants,
                                    const char *folder)
{
    ck_words paths = {job->arena};
    bool is_named = variants->count > 1;

    for (size_t i = 0; !*problem && i < variants->count; i++) {
        ck_arch arch = variants->items[i];

        ck_words_printf(&paths, "%s/%.*s%s%s.ptx", folder, CK_STR_ARG(stem(source)),
                        is_named ? "." : "", is_named ? ck_ptx_name(arch).text : "");
        CK_TRY(ck_words_status(&paths));
        if (ck_exists(paths.items[i]))
            CK_TRY(ck_ptx_check(problem, job->arena, job, paths.items[i], arch, i == 0));
    }
    return *problem ? CUKILN_OK
                    : ck_ptx_note_empty_kernels(job->arena, source, variants, paths.items);
}

/* `problem` is set if nvcc succeeded, but made PTX that could never be assembled. */
static cukiln_status compile(ck_run *run, const char **problem, const ck_nvcc_job *job,
                             const ck_arch_list *variants)
{
    const ck_nvcc_command *command = &job->command;
    ck_words words = real_command(job, variants->items, variants->count);
    const char *folder = command->keep_folder ? command->keep_folder : job->scratch;

    if (!command->keep_folder && can_keep_files(&command->sources))
        CK_WORDS_ADD(&words, "--keep", "--keep-dir", folder);
    /* With threads, nvcc does not quote the paths of its temporary files. */
    if (!command->has_threads && job->threads > 1 && !strchr(job->scratch, ' '))
        ck_words_printf(&words, "--threads=%zu", job->threads);
    *problem = NULL;
    CK_TRY(ck_run_program(run, &words));
    for (size_t i = 0; run->status == 0 && !*problem && i < command->sources.count; i++)
        CK_TRY(check_kept_ptx(problem, job, command->sources.items[i], variants, folder));
    return CUKILN_OK;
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

    /* An `a` or `f` variant is there only because the author wants it, so its failure stands. */
    for (size_t i = 0; i < count; i++)
        if (problems[i] && allowed->items[i].suffix)
            return CUKILN_OK;
    for (size_t i = 0; i < count; i++)
        if (needed[i] && !problems[i])
            CK_TRY(ck_arch_list_add(working, job->arena, allowed->items[i]));
    for (size_t i = 0; working->count && i < count; i++)
        if (problems[i] && ck_archs_have(planned, allowed->items[i]))
            ck_note("%s is not built for %s, which %s, as it does not compile there: %s",
                    job->command.sources.items[0], ck_arch_format(allowed->items[i]).text,
                    allowed->items[i].sm < working->items[0].sm ? "can't run it"
                                                                : "gets an older arch's code",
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
    return ck_fail(CUKILN_ERROR_COMPILE, "%s can't be assembled: %s", command->sources.items[0],
                   problem);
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
    if ((run.status || problem || !can_keep_files(&job->command.sources)) && job->allowed.count > 1)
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

/* A source is read more than once, which standard input can't be. */
static cukiln_status save_standard_input(ck_nvcc_job *job)
{
    ck_words *lists[] = {&job->command.sources, &job->command.kept, &job->command.flags};
    const char *path = ck_join(job->arena, job->scratch, "stdin.cu");
    ck_words cat = {job->arena};
    ck_run run;

    ck_words_add(&cat, "cat");
    CK_TRY(ck_run_checked(&run, &cat, "read standard input"));
    for (size_t list = 0; list < CK_COUNT(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++)
            if (strcmp(lists[list]->items[i], "-") == 0)
                lists[list]->items[i] = path;
        if (list)
            ck_words_add(lists[list], "-I.");
    }
    return ck_write_file(path, run.output, false);
}

cukiln_status ck_nvcc_main(int *exit_status, const ck_words *arguments)
{
    ck_nvcc_job job = {arguments->arena};
    const ck_nvcc_command *command = &job.command;

    CK_TRY(ck_toolkit_settings_read(&job.settings, job.arena, "/proc/self/exe"));
    CK_TRY(ck_nvcc_command_read(&job.command, arguments));
    /* nvcc itself can best say what is wrong with an arch that we can't read. */
    if (command->goal == CK_NVCC_OTHER || (command->has_arch_flags && !command->asked.count) ||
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
    cukiln_status status =
        ck_words_have(&command->sources, "-") ? save_standard_input(&job) : CUKILN_OK;
    if (status == CUKILN_OK)
        status = compile_variants(exit_status, &job);
    ck_remove_folder(job.scratch);
    return status;
}
