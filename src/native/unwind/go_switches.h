#pragma once

/* Go runs its runtime and C code on a thread's system stack, and all else on the stacks of
 * goroutines. No frame says where the other stack was left, so this module takes a walk across by
 * the runtime's own notes. */

#include "native/unwind/frame_state.h"
#include "native/unwind/rule.h"

/* The notes, as they were when the frame that a walk has come to was the innermost. */
struct go_switches {
	const struct stack_copy *stack;
	struct go_thread thread;
	bool has_other_routine; /* the scheduler may have picked the next goroutine already */
};

void go_switches_begin(struct go_switches *switches, const struct stack_copy *stack);

/* Whether the frame began the scheduler's work, for a goroutine that the thread has given up. */
bool go_switches_is_root(const struct go_switches *switches, const struct frame_state *state,
			 const struct unwind_rule *rule);

/* Prepares the step from a frame whose rule has a `go_role`, by changing the registers and the
 * rule. False if the way to its caller is not known. */
bool go_switches_follow(struct go_switches *switches, struct frame_state *state, bool is_return,
			struct unwind_rule *rule);
