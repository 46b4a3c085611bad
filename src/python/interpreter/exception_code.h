#pragma once

/* Finds the functions of an interpreter that its exceptions pass through, stripped or not. */

#include "bpf/events/python/records.h"
#include "native/image.h"

/* Gives the offset in the file of each sign's function, or 0. A file that is no interpreter has
 * none. */
void python_find_exception_code(const struct image *image, uint64_t offsets[SIGN_COUNT]);
