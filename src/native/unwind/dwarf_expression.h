#pragma once

/* This module evaluates DWARF expressions of the kind that unwind tables hold. */

#include "base/cursor.h"
#include "native/unwind/frame_state.h"

/* `initial`, unless NULL, is pushed first. Memory is the copied stack and nothing else. A malformed
 * or endless expression gives CAUSE_BAD_FRAME. */
enum cause dwarf_expression_evaluate(struct cursor code, const uint64_t *initial,
				     const struct frame_state *state,
				     const struct stack_copy *stack, uint64_t *result);
