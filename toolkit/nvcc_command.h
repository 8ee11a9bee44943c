/* An nvcc command line, taken apart just far enough to change its archs. */
#ifndef CK_TOOLKIT_NVCC_COMMAND_H
#define CK_TOOLKIT_NVCC_COMMAND_H

#include "image/arch_list.h"
#include "toolkit/system.h"

typedef enum ck_nvcc_goal {
    CK_NVCC_LINK,       /* a program, a library, or a device-link step */
    CK_NVCC_COMPILE,    /* objects */
    CK_NVCC_PREPROCESS, /* text or dependencies, for one arch */
    CK_NVCC_OTHER       /* information, or device code that the project loads by itself */
} ck_nvcc_goal;

typedef struct ck_nvcc_command {
    ck_nvcc_goal goal;
    ck_words kept;    /* all but the arch flags and those for link-time optimisation */
    ck_words flags;   /* of those, the ones that bear on how a source is compiled */
    ck_words sources; /* in CUDA */
    ck_arch_list asked;
    const char *output;      /* NULL if it is not named */
    const char *keep_folder; /* where it leaves its PTX, if it was told to; else NULL */
    bool has_arch_flags, has_threads, wanted_lto, is_relocatable;
} ck_nvcc_command;

/*
 * Reads the words after the program's name, with any files of options that they name, and the words
 * that nvcc would add from NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
 */
cukiln_status ck_nvcc_command_read(ck_nvcc_command *command, const ck_words *given);

#endif
