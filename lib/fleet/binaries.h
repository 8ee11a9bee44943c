/* Whether someone's compiled library can run on a GPU. */
#ifndef CK_FLEET_BINARIES_H
#define CK_FLEET_BINARIES_H

#include "fleet/report.h"
#include "fleet/targets.h"
#include "image/binary.h"

typedef enum ck_fit { CK_FIT_NONE, CK_FIT_PART, CK_FIT_WHOLE } ck_fit;

/* How much of the GPU code runs on the target. Appends why, in any case. */
ck_fit ck_binary_judge(ck_buf *why, const ck_binary *binary, ck_target target);

typedef struct ck_binary_infos {
    const cukiln_binary_info **items;
    size_t count;
} ck_binary_infos;

/* Appends a file, or those with GPU code in a wheel or a folder, with a verdict for each GPU. */
cukiln_status ck_binaries_examine(ck_binary_infos *infos, ck_report *report,
                                  cukiln_runtime *runtime, const char *path, const ck_gpus *gpus);

#endif
