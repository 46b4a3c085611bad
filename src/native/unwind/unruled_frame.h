#pragma once

/* An unruled frame is one that no file has a rule for. This module answers the questions about its
 * registers and its stack that the guess of each architecture asks. */

#include "native/unwind/code_site.h"
#include "native/unwind/frame_state.h"

struct unruled_frame {
	const struct frame_state *state;
	const struct stack_copy *stack;
	struct site_finder *finder;
	const struct code_place *place; /* in a file, the search for a rule has failed already */
	bool is_return;                 /* it is waiting for a call, and was not interrupted */
	/* Where the callee's frame ends is not known, so the stack pointer may be too low. */
	bool has_loose_sp;
};

static inline uint64_t sp_of(const struct unruled_frame *frame)
{
	return frame->state->values[REGISTER_SP];
}

static inline uint64_t fp_of(const struct unruled_frame *frame)
{
	return frame->state->values[REGISTER_FP];
}

bool unruled_frame_may_return_to(const struct unruled_frame *frame, uint64_t word);
bool unruled_frame_may_hold_return(const struct unruled_frame *frame, uint64_t slot);

/* Whether the frame pointer leads to what could be a frame record, of this frame or an ancestor. */
bool unruled_frame_has_record(const struct unruled_frame *frame);

/* Whether no word between the stack pointer and that record could be a return address. */
bool unruled_frame_is_bare(const struct unruled_frame *frame);

/* A value of a live rule that is in terms of the stack pointer or of another register. */
bool unruled_frame_evaluate(const struct unruled_frame *frame, struct recovery how,
			    uint64_t *value);

/* A function without a frame has a return address, and has left the frame pointer as it was. */
bool unruled_frame_bears_out(const struct unruled_frame *frame, const struct unwind_rule *by_entry);

/* Never NULL. */
const struct live_rule *unruled_frame_live_rule(const struct unruled_frame *frame);
