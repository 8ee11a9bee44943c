/* The two programs of a thin toolkit. Each is given the words after its name. */
#ifndef CK_TOOLKIT_WRAPPERS_H
#define CK_TOOLKIT_WRAPPERS_H

#include "toolkit/system.h"

/* Runs the real nvcc with PTX variants in place of the command's archs. Gives its exit status. */
cukiln_status ck_nvcc_main(int *exit_status, const ck_words *arguments);

/* Runs GCC's link step, with our libcudart in place of any other. Gives its exit status. */
cukiln_status ck_linker_main(int *exit_status, const ck_words *arguments);

#endif
