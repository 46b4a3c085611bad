#pragma once

/* Opening and reading files whose path or size cannot be trusted. */

#include "base/util.h"

/* Opens a path that a target chose, as if `root_fd` were the root directory. Only a regular file
 * on a file system that stores data is opened, so no device, FIFO or kernel interface is touched.
 * Gives a read-only descriptor, or -1 with errno set. */
int open_in_root(int root_fd, const char *path);

/* Likewise opens a directory, for listing. */
int open_directory_in_root(int root_fd, const char *path);

/* Likewise gives an O_PATH descriptor of whatever has that name, even a link. */
int open_name_in_root(int root_fd, const char *path);

/* open_in_root()'s guard for a path that is already resolved, such as a link under /proc. */
int open_regular(const char *path);

/* Reads up to `limit` bytes and appends a NUL. `size` may be NULL. NULL with errno on failure. */
char *read_all(int fd, size_t limit, size_t *size);

/* read_all() for a short file that the kernel provides, at a printf-style path. */
PRINTF_LIKE(2) char *read_kernel_file(size_t *size, const char *format, ...);
