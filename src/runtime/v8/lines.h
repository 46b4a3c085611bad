#pragma once

/* The lines of a script. V8 counts them only when it needs them, so they are counted here in the
 * source that it keeps. The source itself is not kept. */

#include "runtime/v8/heap.h"

struct v8_lines {
	VECTOR(uint32_t) starts; /* of each line but the first, in characters */
	uint32_t length;
	int32_t line_offset; /* where the script begins in its file */
	int32_t column_offset;
};

struct v8_location {
	uint32_t line; /* both count from 1, and 0 is unknown */
	uint32_t column;
};

/* Fills zeroed lines, in a job. The caller frees `starts`, also after a failure. */
bool v8_lines_read(struct v8_heap *heap, const struct memory *memory, struct v8_script script,
		   struct v8_lines *lines);

struct v8_location v8_lines_locate(const struct v8_lines *lines, int64_t position);
