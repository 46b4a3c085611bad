#pragma once

/* Reading source that a target keeps in its memory for its own tracebacks: what is registered with
 * linecache, the input of the REPL, and the examples of the doctest that is running. */

#include "python/interpreter/runtime.h"

/* The text under a code's file name, in UTF-8, for the caller to free; or NULL. A copy of a file
 * counts only if that was modified before `since`, in nanoseconds from the Unix epoch. This reads
 * the target's memory, so it belongs in a job. */
char *python_read_cached_source(const struct python_runtime *runtime, const struct memory *memory,
				const char *file, uint64_t since);
