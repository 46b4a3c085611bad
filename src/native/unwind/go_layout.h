#pragma once

/* Go's table gives only the size of a frame. Where the return address and the frame pointer are in
 * it depends on the architecture, each of which implements this header. */

#include "native/image.h"
#include "native/unwind/rule.h"

struct go_frame {
	const struct image *image;
	uint64_t address;
	int32_t size; /* how far the function has moved the stack pointer */
	bool is_return;
	bool may_have_switched; /* to another stack; the size is then not 0 */
	bool is_injected;       /* Go's signal handler made it look as if it had been called */
};

/* Fills in a rule that is RULE_MISSING, or leaves it so. */
void go_layout_describe(const struct go_frame *frame, struct unwind_rule *rule);
