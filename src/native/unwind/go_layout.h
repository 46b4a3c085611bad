#pragma once

/* Go's table gives only the size of a frame. Where the return address and the frame pointer are in
 * it depends on the architecture, each of which implements this header. */

#include "native/image.h"
#include "native/unwind/rule.h"

struct go_frame {
	const struct image *image;
	uint64_t address;
	int32_t size;          /* how far the function has moved the stack pointer */
	int32_t prologue_size; /* the part of that which its prologue made */
	bool is_return;
	bool may_have_switched; /* to another stack; the size is then not 0 */
	bool is_injected;       /* Go's signal handler made it look as if it had been called */
};

/* Fills in a rule that is RULE_MISSING, or leaves it so. */
void go_layout_describe(const struct go_frame *frame, struct unwind_rule *rule);

/* The stack pointer that goes with a frame pointer, by the rule of a function that has a frame. */
uint64_t go_layout_sp_by_frame_pointer(const struct unwind_rule *rule, uint64_t fp);

/* Where cgocallback, with this stack pointer on the system stack, keeps the previous one. */
uint64_t go_layout_saved_system_sp(uint64_t sp);

/* Whether mcall, morestack or gogo has overwritten its return address with a call of its own. */
bool go_layout_has_lost_return(const uint64_t registers[REGISTER_COUNT], bool is_return);
