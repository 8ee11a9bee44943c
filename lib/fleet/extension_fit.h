/* Whether an extension from `cukiln build` can run on a GPU, with this machine's bundles. */
#ifndef CK_FLEET_EXTENSION_FIT_H
#define CK_FLEET_EXTENSION_FIT_H

#include "fleet/binaries.h"

typedef struct ck_extension_fit {
    ck_fit fit;
    const char *reason;
} ck_extension_fit;

/* Gives one for each GPU, in the report's memory. */
cukiln_status ck_extension_judge(ck_extension_fit **fits, ck_report *report,
                                 cukiln_runtime *runtime, const char *path, const ck_binary *binary,
                                 const ck_gpus *gpus);

#endif
