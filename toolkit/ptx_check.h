/* What nvcc does not check when it makes PTX alone, and would leave for a GPU to find out. */
#ifndef CK_TOOLKIT_PTX_CHECK_H
#define CK_TOOLKIT_PTX_CHECK_H

#include "toolkit/nvcc_job.h"

/*
 * Sets `problem` to why ptxas refuses a file of PTX for this arch, or to NULL if it does not.
 * Unless it is `thorough`, ptxas only reads the file.
 */
cukiln_status ck_ptx_check(const char **problem, ck_arena *arena, const ck_nvcc_job *job,
                           const char *path, ck_arch arch, bool thorough);

/* Notes a kernel that has code in one of a source's variants, but none in another. */
cukiln_status ck_ptx_note_empty_kernels(ck_arena *arena, const char *source,
                                        const ck_arch_list *variants, const char *const *paths);

#endif
