/* From the arch list and driver that a user gave, or left out, to archs and GPUs. */
#ifndef CK_FLEET_TARGETS_H
#define CK_FLEET_TARGETS_H

#include "image/arch_list.h"

/* 0 for NULL or "". */
cukiln_status ck_targets_read_driver(int *version, const char *text);

/*
 * Reads `text`, else TORCH_CUDA_ARCH_LIST or CUDAARCHS, else takes this machine's GPUs. "native" is
 * expanded, but "all" and "all-major" are left for ck_targets_expand().
 */
cukiln_status ck_targets_read_archs(ck_arch_list *list, ck_arena *arena, const char *text);

/* Expands "all" and "all-major" over the ascending archs `sms`, as nvcc does. */
cukiln_status ck_targets_expand(ck_arch_list *list, ck_arena *arena, const int *sms, size_t count);

/* Whether the list names a GPU of this arch that only Arm hosts have, and this is no Arm host. */
bool ck_targets_name_foreign_gpu(const ck_arch_list *list, int sm);

/* Whether the list has this arch only through "all" or "all-major". */
bool ck_targets_only_in_all(const ck_arch_list *list, int sm);

typedef struct ck_gpu {
    const char *name; /* the device's, or such as "sm_86" */
    ck_target target;
    bool local;       /* it is in this machine, and its driver is this machine's */
    const char *host; /* CK_ARM_HOST if it comes with no other, and this machine is not one */
    bool in_group;    /* it was not named itself, but came with "all" or its generation */
    bool only_in_all;
} ck_gpu;

typedef struct ck_gpus {
    ck_gpu *items;
    size_t count;
} ck_gpus;

/* This machine's devices, in order. */
cukiln_status ck_gpus_local(ck_gpus *gpus, ck_arena *arena);

/*
 * A GPU for each number in an arch list, under the nearest driver to `driver` that runs it. With no
 * `driver`, that is this machine's for a "native" GPU, and else the newest, which is at least
 * `newest_seen`. Here "all" is every GPU that we know of. An arch counts twice if it is named both
 * as a GPU for this kind of host and as one that only Arm hosts have, as in "H100 GH200".
 */
cukiln_status ck_gpus_named(ck_gpus *gpus, ck_arena *arena, const char *archs, int driver,
                            int newest_seen);

#endif
