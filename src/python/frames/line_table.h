#pragma once

/* Decoding a code object's line table, which gives the line and column of a place in the
 * bytecode. */

#include "python/interpreter/version.h"

struct python_line_table {
	const uint8_t *bytes;
	size_t size;
	uint32_t first_line;
	bool is_cut; /* the bytes are only its beginning */
};

/* Both count from 1; 0 is unknown. The column counts bytes of UTF-8, and is known from 3.11. */
struct python_location {
	uint32_t line;
	uint32_t column;
};

/* `position` is in bytes into the bytecode, and negative before the first instruction. */
struct python_location python_locate(const struct python_version *version,
				     const struct python_line_table *table, int32_t position);
