#pragma once

/* A guess makes an unwind rule from the look of the stack, for a frame that has none, such as one
 * of generated code. */

#include "native/unwind/code_site.h"
#include "native/unwind/frame_state.h"

/* `callee` is NULL if the frame is the innermost, or was interrupted by a signal. Gives CAUSE_NONE
 * only if the stack leaves no doubt about the caller. */
enum cause unwind_guess_rule(const struct frame_state *state, const struct stack_copy *stack,
			     struct site_finder *finder, const struct native_frame *frame,
			     const struct native_frame *callee, struct unwind_rule *rule);
