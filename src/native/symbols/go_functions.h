#pragma once

/* This module names Go functions from the table that Go's runtime keeps in every program. */

#include "native/unwind/go_frames.h"

/* The name that Go's own tracebacks give the function at `address`, which stripping leaves in
 * place; or NULL. The caller frees it. */
char *go_function_name(const struct go_frames *table, uint64_t address);
