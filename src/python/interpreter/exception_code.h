#pragma once

/* Finds the functions of an interpreter that its exceptions pass through, stripped or not. */

#include "bpf/events/python/records.h"
#include "native/image.h"

/* Gives the offset in the file of each sign's function, or 0. A file that is no interpreter has
 * none. */
void python_find_exception_code(const struct image *image, uint64_t offsets[SIGN_COUNT]);

/* False if the evaluator has that of SIGN_TRACED inlined, so that a probe on it sees only the calls
 * of extensions. This may read all of the file's code. */
bool python_calls_traceback_code(const struct image *image);
