#pragma once

/* Turning the raw contents of a Python string into UTF-8. */

#include "bpf/python/types.h"

#include "base/util.h"

/* The contents of a str as UTF-8, or those of a bytes object as they are, followed by "..." if they
 * were cut. Bytes that Python could not decode come back as they were; NUL and whatever else
 * UTF-8 cannot hold is spelled as an escape. The caller frees it. NULL without memory. */
char *python_string_decode(const struct py_text *text, const uint8_t *contents);
