#pragma once

/* A compiler moves a function's rarely run code away, as a cold part with an unwind entry of its
 * own. This module tells which built-in function of a stripped file such a part belongs to. */

#include "native/symbols/method_tables.h"
#include "native/unwind/frame_table.h"

/* Starts zeroed. */
struct cold_parts {
	struct table candidates; /* by the address of the part */
	bool is_listed;
};

/* The start of the function that `part` was split off from, or 0. */
uint64_t cold_parts_owner(struct cold_parts *parts, const struct method_tables *methods,
			  struct frame_table *frames, const struct image *image,
			  const struct frame_entry *part);

void cold_parts_clear(struct cold_parts *parts);
