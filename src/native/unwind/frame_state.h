#pragma once

/* A frame state holds the registers as they were in one frame, as far as they can be recovered. */

#include "bpf/arch/arch.h"
#include "capture/stack_copy.h"

struct frame_state {
	uint64_t values[REGISTER_COUNT];
	uint8_t lost[REGISTER_COUNT]; /* CAUSE_NONE, or why the value is unknown */
};

static inline enum cause frame_state_get(const struct frame_state *state, uint64_t number,
					 uint64_t *value)
{
	if (number >= REGISTER_COUNT)
		return CAUSE_BAD_FRAME;
	*value = state->values[number];
	return state->lost[number];
}
