/* One run of our nvcc, and the runs of the real one that it makes for one arch at a time. */
#ifndef CK_TOOLKIT_NVCC_JOB_H
#define CK_TOOLKIT_NVCC_JOB_H

#include "toolkit/nvcc_command.h"
#include "toolkit/variants.h"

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

/* Sets `problem` to why ptxas refuses a file of PTX for this arch, or to NULL if it does not. */
cukiln_status ck_job_check_ptx(const char **problem, ck_arena *arena, const ck_nvcc_job *job,
                               const char *path, ck_arch arch);

/* The same for compiling the sources for each of the archs that is `wanted`, side by side. */
cukiln_status ck_job_try_archs(const char **problems, const ck_nvcc_job *job, const bool *wanted);

#endif
