/* Finding the installed NVRTCs with their headers, and the nvJitLinks, without loading any. */
#ifndef CK_COMPILE_TOOLCHAIN_H
#define CK_COMPILE_TOOLCHAIN_H

#include "base/os_file.h"
#include "image/image.h"

/* The first version that carries CUDA's headers inside it. */
enum { CK_NVRTC_WITH_HEADERS = 13030 };

/* An installed nvJitLink or ptxas. */
typedef struct ck_linker {
    ck_linker_id id;
    const char *library; /* an absolute path */
    ck_file_info file;   /* the library, as it was found */
} ck_linker;

typedef struct ck_toolchain {
    ck_toolchain_id id;
    const char *library;          /* absolute paths */
    const char *builtins;         /* NULL if it is not beside the library */
    const char **include_folders; /* CUDA's and CCCL's headers for this NVRTC; maybe none */
    size_t include_folder_count;
    const char *pre_include; /* what this NVRTC must read before those headers; usually NULL */
    ck_file_info file;       /* the library, as it was found */
} ck_toolchain;

/* The result of one search, for NVRTCs, for nvJitLinks or for ptxas. It never changes. */
typedef struct ck_toolchains {
    ck_arena arena;
    ck_toolchain *items; /* newest first; each toolchain id once */
    size_t count;
    ck_linker *linkers; /* likewise */
    size_t linker_count;
    const char **searched; /* each place tried, with a note if something there was rejected */
    size_t searched_count;
    struct ck_toolchains *older; /* the result that this one replaced, and frees; may be NULL */
} ck_toolchains;

/*
 * `only` and `hints` are colon-separated libraries or folders, or NULL. If `only` is given nothing
 * else is searched. Finding none is no failure.
 */
cukiln_status ck_toolchains_find(ck_toolchains **found, const char *only, const char *hints);
cukiln_status ck_linkers_find(ck_toolchains **found, const char *only, const char *hints);
cukiln_status ck_assemblers_find(ck_toolchains **found, const char *only, const char *hints);
void ck_toolchains_free(ck_toolchains *toolchains);

/* Whether a library has been replaced or removed since it was found. */
bool ck_toolchains_are_stale(const ck_toolchains *toolchains);

#endif
