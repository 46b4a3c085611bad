#pragma once

/* A frame that no file has a rule for, such as one of generated code, is left by the code as the
 * process has it, or else by its frame pointer. Dead slots hold the return addresses of earlier
 * calls, so a word on the stack can raise a doubt, but is never taken for a caller by its look. */

#include "native/unwind/code_site.h"
#include "native/unwind/frame_state.h"

struct unruled_frame {
	const struct frame_state *state;
	const struct stack_copy *stack;
	struct site_finder *finder;
	const struct code_place *place; /* in a file, the search for a rule has failed already */
	bool is_return;                 /* it is waiting for a call, and was not interrupted */
	/* The callee may have moved its return address, so that the stack pointer is too low. */
	bool has_loose_sp;
};

/* False unless the caller is beyond doubt. `*caller_has_loose_sp` is for the next frame. */
bool unwind_find_rule(const struct unruled_frame *frame, struct unwind_rule *rule,
		      bool *caller_has_loose_sp);

/* For a thread that could not fetch the instruction at its pc, and so has executed nothing there.
 * False unless a call or a tail call took it there. */
bool unwind_rule_at_bad_target(const struct unruled_frame *frame, struct unwind_rule *rule);
