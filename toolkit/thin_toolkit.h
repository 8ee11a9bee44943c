/* Making a thin toolkit in the user's cache, and the environment that leads a build to it. */
#ifndef CK_TOOLKIT_THIN_TOOLKIT_H
#define CK_TOOLKIT_THIN_TOOLKIT_H

#include "toolkit/system.h"

/* Adds a "NAME=value" for each variable to set. `arch` is an arch list, or "" for every GPU. */
cukiln_status ck_thin_toolkit_prepare(ck_words *environment, const char *arch, bool with_cudart);

#endif
