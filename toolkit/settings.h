/*
 * A thin toolkit is the folder that `cukiln build` shows to a build as CUDA_HOME. It links to the
 * real toolkit's files, but has our nvcc and our libcudart. Its settings are in a file of its own,
 * so a build folder that has noted its path can be built again without `cukiln build`.
 */
#ifndef CK_TOOLKIT_SETTINGS_H
#define CK_TOOLKIT_SETTINGS_H

#include "image/arch_list.h"

typedef struct ck_toolkit_settings {
    const char *root;    /* of the thin toolkit; it is not stored */
    const char *nvcc;    /* the real one */
    const char *headers; /* the real toolkit's folder of them */
    ck_arch_list known;  /* the archs that this nvcc compiles for, with no suffix */
    ck_arch_list chosen; /* from --arch; empty for every GPU */
} ck_toolkit_settings;

#define CK_SETTINGS_FILE "cukiln-settings"

void ck_toolkit_settings_write(ck_buf *file, const ck_toolkit_settings *settings);

/* Reads those of the thin toolkit that has the program at this path. */
cukiln_status ck_toolkit_settings_read(ck_toolkit_settings *settings, ck_arena *arena,
                                       const char *program);

#endif
