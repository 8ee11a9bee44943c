/* The compiled libraries and programs at a path, which may be one of them, a wheel or a folder. */
#ifndef CK_FLEET_LIBRARY_FILES_H
#define CK_FLEET_LIBRARY_FILES_H

#include "base/error.h"
#include "base/str.h"

/* A file in a wheel is named as if the wheel were a folder. Both last until the call returns. */
typedef cukiln_status ck_library_file_fn(void *data, const char *name, ck_str bytes);

/* Whether the path is a wheel or a folder, rather than one file. */
bool ck_path_holds_files(const char *path);

/* Whether the bytes start as a shared library or a program for some CPU does. */
bool ck_is_library_file(ck_str bytes);

/* Visits the one file, whatever it holds, or each library and program in the wheel or folder. */
cukiln_status ck_library_files_visit(const char *path, ck_library_file_fn *visit, void *data);

#endif
