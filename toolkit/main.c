/*
 * The private program behind `cukiln build`, which does one of three jobs by the name that it is
 * run under. As cukiln-toolkit it prepares a thin toolkit, into which it copies itself to serve as
 * nvcc and as collect2.
 */
#include "toolkit/thin_toolkit.h"
#include "toolkit/wrappers.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

/*
 * The arguments are the arch list, and "with-cudart" or "". The answer is a list of texts, each
 * with a NUL after it: the status as a number, and then the message or the variables to set.
 */
static void prepare(const ck_words *arguments)
{
    ck_words environment = {arguments->arena};
    cukiln_status status =
        arguments->count == 2
            ? ck_thin_toolkit_prepare(&environment, arguments->items[0], arguments->items[1][0])
            : ck_fail(CUKILN_ERROR_INVALID, "this program is for `cukiln build` to run");

    (void)printf("%d%c", (int)status, '\0');
    if (status != CUKILN_OK)
        (void)printf("%s%c", cukiln_error_message(), '\0');
    for (size_t i = 0; status == CUKILN_OK && i < environment.count; i++)
        (void)printf("%s%c", environment.items[i], '\0');
}

int main(int argc, char **argv)
{
    const char *name = argc > 0 ? ck_basename(argv[0]) : "";
    ck_arena arena = {0};
    ck_words arguments = {&arena};
    int exit_status = 0;

    /* If our parent ignored this signal, the tools' exit statuses would be lost. */
    (void)signal(SIGCHLD, SIG_DFL);
    ck_words_add_all(&arguments, (const char *const *)argv + 1, argc > 0 ? (size_t)argc - 1 : 0);
    cukiln_status status = ck_words_status(&arguments);
    if (status == CUKILN_OK && strcmp(name, "cukiln-toolkit") == 0)
        prepare(&arguments);
    else if (status == CUKILN_OK)
        status = strcmp(name, "collect2") == 0 ? ck_linker_main(&exit_status, &arguments)
                                               : ck_nvcc_main(&exit_status, &arguments);
    if (status != CUKILN_OK)
        (void)fprintf(stderr, "cukiln: %s\n", cukiln_error_message());
    ck_arena_free(&arena);
    return status == CUKILN_OK ? exit_status : 1;
}
