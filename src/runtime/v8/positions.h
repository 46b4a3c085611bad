#pragma once

/* Decoders for V8's tables of positions, which lead from a place in code to one in a source. Their
 * bytes are not trusted. */

#include "base/cursor.h"
#include "runtime/v8/build.h"

/* Before its first bytecode, a function is at this offset. */
#define V8_FUNCTION_ENTRY (-1)

struct v8_position {
	int32_t offset;   /* in characters from the start of the script; -1 if there is none */
	int32_t inlining; /* which inlined call it is in; -1 if none */
};

struct v8_position v8_position_unpack(uint64_t packed);

/* The position of the code at `offset`. Code before the first entry has none. False if the table is
 * damaged. */
bool v8_position_find(const struct v8_code_layout *layout, struct cursor table, int64_t offset,
		      struct v8_position *position);

/* The bytecode from which the baseline code at `offset` was compiled, by the table of how much code
 * each bytecode became. */
bool v8_baseline_bytecode(const struct v8_code_layout *layout, struct cursor table,
			  struct cursor bytecode, uint64_t offset, int64_t *bytecode_offset);
