/* Making files and folders, and telling the user when that fails. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "command.h"

/* Puts the new folder's path in `path`. cli_os_remove_folder() takes it away again. */
bool cli_make_temporary_folder(char *path, size_t size, cli *c);

/* Replaces the file's contents. It refuses to send a terminal bytes that are not text. */
bool cli_write_file(cli *c, const char *path, const void *data, size_t size);

#endif
