#pragma once

/* Go's function table gives the size of each frame, and says which functions change stacks. This
 * module makes unwind rules of that. */

#include "native/go_table.h"
#include "native/unwind/rule.h"

/* False if `address` is not in Go code. */
bool go_frames_rule_at(const struct go_table *table, uint64_t address, bool is_return,
		       struct unwind_rule *rule);
