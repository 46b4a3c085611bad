#pragma once

/* In the C that Cython generates, a comment before each statement says which line it came from.
 * This module reads those comments, to turn a line of that file into one of the author's. */

#include "base/pool.h"
#include "native/symbols/symbols.h"

struct cython_function {
	uint32_t c_line;
	uint32_t name_hash;
};

struct cython_mark {
	uint32_t c_line;
	uint32_t line;
	uint32_t file; /* its number in `files` */
};

/* A zeroed one is empty. */
struct cython_lines {
	VECTOR(struct cython_function) functions;
	VECTOR(struct cython_mark) marks;
	struct pool files; /* as the comments spell them */
};

/* Cuts up `text`, which has a NUL at its end. False if Cython did not write it, and without memory.
 */
bool cython_lines_read(struct cython_lines *lines, char *text);

void cython_lines_clear(struct cython_lines *lines);

/* Whether the text has that function where DWARF says that it is. `place` has the C name. */
bool cython_lines_agree(const struct cython_lines *lines, const struct native_name *place);

/* The comment that holds for a place, or NULL. It sets `*start_line`, to 0 if that is unknown. */
const struct cython_mark *cython_lines_find(const struct cython_lines *lines,
					    const struct native_name *place, uint32_t *start_line);
