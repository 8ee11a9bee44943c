/* Building our libcudart for one toolkit. */
#ifndef CK_TOOLKIT_RUNTIME_LIBRARY_H
#define CK_TOOLKIT_RUNTIME_LIBRARY_H

#include "toolkit/real_toolkit.h"

/* Beside the library, this lists the functions that make a link fail. */
#define CK_LACKING_FILE "cukiln-lacks.txt"

/* NVIDIA's runtime has never heard of our kernels and variables, so it can't serve such a one. */
bool ck_function_takes_our_symbols(const char *name);

typedef struct ck_runtime_recipe {
    const ck_real_toolkit *toolkit;
    const char *libcukiln; /* the static library */
    bool with_cudart;      /* NVIDIA's library is to serve the functions that ours lacks */
} ck_runtime_recipe;

/*
 * Writes the archive into `folder`, with the files that a linker takes for libcudart.so and
 * libcudart_static.a. They are for use once that folder has been moved to `final_folder`.
 */
cukiln_status ck_runtime_library_make(ck_arena *arena, const ck_runtime_recipe *recipe,
                                      const char *folder, const char *final_folder);

#endif
