#pragma once

/* Go's function table, from Go 1.18 on, gives the size of each frame. Unlike DWARF, the table
 * survives stripping, and says which functions change stacks. */

#include "base/cursor.h"
#include "native/image.h"
#include "native/unwind/rule.h"

/* A zeroed table is empty. */
struct go_frames {
	const struct image *image;
	struct cursor names;
	struct cursor values;
	struct cursor functions;
	uint64_t count;
	uint64_t text;
	size_t flags_offset;
};

/* Leaves the table empty if the image has none. */
void go_frames_open(struct go_frames *table, const struct image *image);

bool go_frames_function_at(const struct go_frames *table, uint64_t address,
			   struct image_symbol *function);

/* False if `address` is not in Go code. */
bool go_frames_rule_at(const struct go_frames *table, uint64_t address, bool is_return,
		       struct unwind_rule *rule);
