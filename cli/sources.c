/* Turns files, compiler flags, headers, units, packages and kernel names into programs. */
#include "sources.h"

#include <stdlib.h>
#include <string.h>

/* This is the library's own limit, and it also ends the reading of an endless file. */
#define MAX_HEADER_SIZE ((size_t)256 << 20)

/* What the files share. The options point to the arrays, which have room for every argument. */
typedef struct file_settings {
    cukiln_program_options options;
    const char **flags;
    cukiln_header *headers;
    cukiln_unit *units;
} file_settings;

static void free_settings(file_settings *s)
{
    for (size_t i = 0; i < s->options.header_count; i++) {
        free((void *)s->headers[i].name);
        free((void *)s->headers[i].text);
    }
    free(s->flags);
    free(s->headers);
    free(s->units);
}

/* Either side of NAME=FILE may hold an "=": the one that counts is the first with a file after. */
static const char *find_separator(const char *value)
{
    const char *first = strchr(value, '=');

    for (const char *at = first; at; at = strchr(at + 1, '='))
        if (cli_os_file_exists(at + 1))
            return at;
    return first;
}

static bool add_header(file_settings *s, cli *c, const char *value)
{
    const char *separator = find_separator(value);

    if (!separator || separator == value || !separator[1])
        return cli_fail_usage(c, "--header is \"%s\"; it should be NAME=FILE", value);
    cukiln_header *header = &s->headers[s->options.header_count++];
    header->name = strndup(value, (size_t)(separator - value));
    if (!header->name)
        return cli_no_memory(c);

    const char *path = separator + 1;
    const char *problem =
        cli_os_read_file((char **)&header->text, &header->size, path, MAX_HEADER_SIZE);
    return !problem || cli_fail(c, CUKILN_ERROR_IO, "cannot read the header %s: %s", path, problem);
}

static bool read_min_arch(int *arch, cli *c, const char *value)
{
    const char *number = strncmp(value, "sm_", 3) == 0 ? value + 3 : value;
    size_t digits = strspn(number, "0123456789");
    const char *rest = number + digits;
    bool dotted = rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9' && !rest[2];

    if (digits == 0 || digits > 3 || number[0] == '0' || (rest[0] && !dotted))
        return cli_fail_usage(c, "--min-arch is \"%s\"; it should be such as 8.0, 80 or sm_80",
                              value);
    *arch = (int)strtol(number, NULL, 10);
    if (dotted)
        *arch = *arch * 10 + (rest[1] - '0');
    return true;
}

static bool add_features(file_settings *s, cli *c, const char *value)
{
    if (strcmp(value, "a") != 0 && strcmp(value, "f") != 0)
        return cli_fail_usage(c, "--features is \"%s\"; it should be a or f", value);
    s->options.flags |=
        value[0] == 'a' ? CUKILN_PROGRAM_ARCH_FEATURES : CUKILN_PROGRAM_FAMILY_FEATURES;
    return true;
}

static bool add_unit(file_settings *s, cli *c, const char *path)
{
    s->units[s->options.link_count++].name = path;
    return path[0] || cli_fail_usage(c, "the path after --link is empty");
}

/* `flag` is NULL if the value is itself a flag. */
static bool add_flag(file_settings *s, const char *flag, const char *value)
{
    if (flag)
        s->flags[s->options.option_count++] = flag;
    s->flags[s->options.option_count++] = value;
    return true;
}

static bool add_setting(file_settings *s, cli *c, cli_arg arg)
{
    switch (arg.code) {
    case 'I':
        return add_flag(s, "-I", arg.value);
    case 'D':
        return add_flag(s, "-D", arg.value);
    case 'U':
        return add_flag(s, "-U", arg.value);
    case CLI_STD:
        return add_flag(s, "--std", arg.value);
    case CLI_FLAG:
        return add_flag(s, NULL, arg.value);
    case CLI_HEADER:
        return add_header(s, c, arg.value);
    case CLI_MIN_ARCH:
        return read_min_arch(&s->options.min_arch, c, arg.value);
    case CLI_FEATURES:
        return add_features(s, c, arg.value);
    case CLI_LINK:
        return add_unit(s, c, arg.value);
    case CLI_DEVICE_ONLY:
        s->options.flags |= CUKILN_PROGRAM_DEVICE_ONLY;
        return true;
    default:
        return true;
    }
}

static bool read_settings(file_settings *s, cli *c)
{
    s->options.options = s->flags = calloc(c->arg_count, 2 * sizeof *s->flags);
    s->options.headers = s->headers = calloc(c->arg_count, sizeof *s->headers);
    s->options.link = s->units = calloc(c->arg_count, sizeof *s->units);
    if (!s->flags || !s->headers || !s->units)
        return cli_no_memory(c);
    for (size_t i = 0; i < c->arg_count; i++)
        CLI_TRY(add_setting(s, c, c->args[i]));
    return true;
}

/*
 * Tries the flags and names on a blank source, to tell wrong usage from a bad file. It logs
 * nothing, as each file gives the same warnings under its own name.
 */
static bool check_settings(file_settings *s, const cli_sources *sources, cli *c)
{
    cukiln_program_options options = s->options;
    cukiln_runtime_options quiet = {sizeof quiet, .log_level = CUKILN_LOG_OFF};
    cukiln_runtime *runtime = NULL;
    cukiln_program *program = NULL;

    options.header_count = 0;
    options.link_count = 0;
    options.kernels = sources->kernels;
    options.kernel_count = sources->kernel_count;
    bool good = cli_check(c, cukiln_runtime_new(&runtime, &quiet)) &&
                cli_check_typed(c, cukiln_program_new(&program, runtime, "\n", &options));
    cukiln_program_free(program);
    cukiln_runtime_free(runtime);
    return good;
}

/* The name of a given option that is only for files: one of `letters`, or from sources.h. */
static const char *file_option(const cli *c, const char *letters)
{
    for (size_t i = 0; i < c->command->option_count; i++) {
        int code = c->command->options[i].code;
        bool shapes = code < CLI_JSON ? strchr(letters, code) != NULL
                                      : code >= CLI_STD && code < CLI_SOURCE_OPTIONS_END;

        if (shapes && cli_value(c, code))
            return c->command->options[i].name;
    }
    return NULL;
}

static bool append_programs(cli_sources *sources, cukiln_program *const *programs, size_t count)
{
    cukiln_program **all =
        realloc(sources->programs, (sources->program_count + count) * sizeof *all);

    if (!all)
        return false;
    memcpy(all + sources->program_count, programs, count * sizeof *all);
    sources->programs = all;
    sources->program_count += count;
    return true;
}

cukiln_status cli_sources_take(void *data, cukiln_program *program)
{
    cli_sources *sources = data;

    if (!append_programs(sources, &program, 1)) {
        cukiln_program_free(program);
        return CUKILN_ERROR_NO_MEMORY;
    }
    sources->file_count++;
    return CUKILN_OK;
}

static bool open_file(cli_sources *sources, cli *c, const char *path,
                      const cukiln_program_options *options)
{
    cukiln_program *program = NULL;
    cukiln_status status = CUKILN_ERROR_NOT_FOUND;

    /* An extension has many programs, and their options were fixed when it was built. */
    if (!sources->lists_kernels)
        status = cukiln_extension_programs(sources->runtime, path, options->min_arch,
                                           cli_sources_take, sources);
    if (status == CUKILN_ERROR_NOT_FOUND)
        status = cukiln_program_open(&program, sources->runtime, path, options);
    if (program)
        return cli_sources_take(sources, program) == CUKILN_OK || cli_no_memory(c);
    if (cli_check(c, status))
        return true;
    char *message = strdup(cukiln_error_message());
    if (!message)
        return cli_no_memory(c);
    sources->bad_files[sources->bad_file_count++] = (cli_bad_file){path, status, message};
    return true;
}

static bool open_files(cli_sources *sources, cli *c)
{
    file_settings s = {.options = {sizeof s.options}};
    const char *option = file_option(c, "kIDU");

    CLI_TRY(cli_check(c, cukiln_runtime_new(&sources->runtime, NULL)));
    /* With no file such an option would do nothing, as it does not change the recipes of --from. */
    if (!cli_value(c, CLI_OPERAND))
        return !option ||
               cli_fail_usage(c, "--%s applies to source files, and none is named", option);
    if (sources->lists_kernels) {
        s.options.kernels = sources->kernels;
        s.options.kernel_count = sources->kernel_count;
    }
    bool good = read_settings(&s, c) && check_settings(&s, sources, c);
    for (size_t i = 0; good && i < c->arg_count; i++)
        if (c->args[i].code == CLI_OPERAND)
            good = open_file(sources, c, c->args[i].value, &s.options);
    free_settings(&s);
    return good;
}

static bool import_packages(cli_sources *sources, cli *c)
{
    const char *file = cli_value(c, CLI_OPERAND), *option = file_option(c, "IDU");
    size_t count;
    const char *const *packages = cli_values(&count, c, CLI_MODULE);

    if (file || option)
        return cli_fail_usage(
            c,
            "%s%s does not go with --module, whose programs have their own "
            "options; add source files to the same bundle with a command of their own",
            file ? "" : "--", file ? file : option);
    for (size_t i = 0; i < count; i++)
        if (!packages[i][0])
            return cli_fail_usage(c, "a package's name is empty");
    cukiln_status status = c->importer->import(c->importer, packages, count);
    if (status == CUKILN_ERROR_INVALID)
        return cli_fail_usage(c, "%s", c->importer->message);
    if (status != CUKILN_OK)
        return cli_fail(c, status, "%s", c->importer->message);
    sources->runtime = c->importer->runtime;
    return append_programs(sources, c->importer->programs, c->importer->program_count) ||
           cli_no_memory(c);
}

static bool open_programs(cli_sources *sources, cli *c)
{
    sources->programs = calloc(c->arg_count, sizeof *sources->programs);
    sources->bad_files = calloc(c->arg_count, sizeof *sources->bad_files);
    if (!sources->programs || !sources->bad_files)
        return cli_no_memory(c);
    sources->kernels = cli_values(&sources->kernel_count, c, 'k');
    return sources->imported ? import_packages(sources, c) : open_files(sources, c);
}

bool cli_sources_open_one(cli_sources *sources, cli *c)
{
    *sources = (cli_sources){.lists_kernels = true};
    return open_programs(sources, c) && sources->program_count == 1;
}

bool cli_sources_open(cli_sources *sources, cli *c, bool builtin)
{
    cukiln_program *const *programs = NULL;
    size_t count = 0;

    *sources = (cli_sources){.imported = cli_value(c, CLI_MODULE) != NULL};
    CLI_TRY(open_programs(sources, c));
    /* The names are for the files, so they must not be reported missing when no file opened. */
    if (sources->program_count == 0)
        sources->kernel_count = 0;
    return !builtin || (cli_check(c, cukiln_ops_new(&sources->ops, sources->runtime)) &&
                        cli_check(c, cukiln_ops_programs(&programs, &count, sources->ops)) &&
                        (append_programs(sources, programs, count) || cli_no_memory(c)));
}

void cli_sources_free(cli_sources *sources)
{
    for (size_t i = 0; i < sources->file_count; i++)
        cukiln_program_free(sources->programs[i]);
    for (size_t i = 0; i < sources->bad_file_count; i++)
        free(sources->bad_files[i].message);
    cukiln_ops_free(sources->ops);
    if (!sources->imported)
        cukiln_runtime_free(sources->runtime);
    free(sources->programs);
    free(sources->bad_files);
}
