#pragma once

/* The executable has its larger data compressed, as scripts/embed-bytes or gzip wrote it. */

#include "base/util.h"

/* Gives the contents, with a NUL after them, for the caller to free. NULL without memory. */
void *embedded_unpack(const void *packed, size_t packed_size, size_t *size);
