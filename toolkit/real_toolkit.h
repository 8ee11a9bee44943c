/* Finding NVIDIA's nvcc, and learning from it where the rest of its toolkit is. */
#ifndef CK_TOOLKIT_REAL_TOOLKIT_H
#define CK_TOOLKIT_REAL_TOOLKIT_H

#include "image/arch_list.h"
#include "toolkit/system.h"

typedef struct ck_real_toolkit {
    const char *nvcc;
    int version;
    const char *tools;   /* the folder of ptxas and the like */
    const char *headers; /* the folder of cuda_runtime.h */
    ck_words libraries;  /* their folders */
    const char *cudart;  /* NVIDIA's shared libcudart, by its soname */
    ck_arch_list known;
} ck_real_toolkit;

/* CUKILN_ERROR_NO_COMPILER if there is none, with how to get one. */
cukiln_status ck_real_toolkit_find(ck_real_toolkit *toolkit, ck_arena *arena);

#endif
