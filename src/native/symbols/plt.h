#pragma once

/* The procedure linkage table (PLT) holds the stubs through which an image calls other libraries.
 * This module tells where a stub leads. */

#include "native/symbols/symbol_table.h"

/* Starts zeroed. */
struct plt {
	struct range_index slots; /* of the global offset table; the values are dynamic symbols */
	bool is_indexed;
};

/* The function that the stub at `address` jumps to, or NULL. The caller frees it. */
char *plt_target_at(struct plt *plt, struct symbol_table *dynamic_symbols, uint64_t address);

void plt_clear(struct plt *plt);
