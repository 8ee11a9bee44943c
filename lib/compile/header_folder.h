/* Folders for bundled and precompiled headers. They become code, so only this user may write there.
 */
#ifndef CK_COMPILE_HEADER_FOLDER_H
#define CK_COMPILE_HEADER_FOLDER_H

#include "base/arena.h"

/* A folder's path, from that of the cache and its own name. */
#define CK_HEADER_FOLDER_FORMAT "%s/headers-%s"

/* In order of preference. */
typedef enum ck_header_folder_kind {
    CK_HEADERS_IN_CACHE,
    CK_HEADERS_IN_TEMP,
    CK_HEADER_FOLDER_KINDS
} ck_header_folder_kind;

/*
 * Makes the folder of this name, such as an NVRTC's build id. `cache` is as in ck_pool_options.
 * CUKILN_ERROR_IO if a folder of that kind can't be made, or if other users could write to it.
 */
cukiln_status ck_header_folder_make(const char **folder, ck_arena *arena,
                                    ck_header_folder_kind kind, const char *cache,
                                    const char *name);

/* The same for a folder of other things that become code, whose name is just `name`. */
cukiln_status ck_private_folder_make(const char **folder, ck_arena *arena,
                                     ck_header_folder_kind kind, const char *cache,
                                     const char *name);

/* The folder that holds those of the kind CK_HEADERS_IN_CACHE. It need not exist yet. */
cukiln_status ck_header_folder_find_cache(const char **folder, ck_arena *arena, const char *cache);

#endif
