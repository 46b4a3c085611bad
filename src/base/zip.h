#pragma once

/* Reads one member of a zip archive whose contents cannot be trusted. */

#include "base/util.h"

/* Unpacks the last member of that name, which is the one that Python imports, and appends a NUL.
 * Anything may come before the archive, as the first line of a zipapp does. NULL on failure, with
 * `errno` EFBIG if the member is larger than `limit` or the archive takes too much reading. */
char *zip_read_member(int fd, const char *name, size_t limit, size_t *size);
