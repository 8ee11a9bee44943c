/* One run of our nvcc, and the runs of the real one that it makes for one arch at a time. */
#ifndef CK_TOOLKIT_NVCC_JOB_H
#define CK_TOOLKIT_NVCC_JOB_H

#include "toolkit/nvcc_command.h"
#include "toolkit/variants.h"

/* The archs are our choice, and ptxas gives false warnings when nvcc has it read PTX alone. */
#define CK_QUIET_FLAGS "-Wno-deprecated-gpu-targets", "-Xptxas=--disable-warnings"

typedef struct ck_nvcc_job {
    ck_arena *arena;
    ck_toolkit_settings settings;
    ck_nvcc_command command;
    ck_arch_list allowed;
    const char *scratch; /* a folder */
    size_t threads;
} ck_nvcc_job;

/* Reads the project's own code for each arch in `allowed`, as far as it could differ. */
cukiln_status ck_job_read_code(ck_arch_reading **readings, const ck_nvcc_job *job);

/* For each arch that is `wanted`, sets its problem to why the sources do not compile, or to NULL.
 */
cukiln_status ck_job_try_archs(const char **problems, const ck_nvcc_job *job, const bool *wanted);

#endif
