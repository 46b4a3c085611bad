#pragma once

/* Tracking follows three values through the instructions of a frame's code: the return address, and
 * the caller's stack pointer and frame pointer. */

#include "native/unwind/rule.h"
#include "runtime/hotspot/machine.h"

#define MAX_TRACKED_SLOTS 6

/* An offset from something that is only known by a number. A zeroed one is unknown. */
struct tracked_value {
	uint32_t origin;
	int32_t offset;
};

/* A zeroed one knows nothing. */
struct tracking {
	struct tracked_value registers[REGISTER_PC];
	struct tracked_slot {
		struct tracked_value place; /* unknown if the slot is free */
		struct tracked_value value;
	} slots[MAX_TRACKED_SLOTS];
};

/* The way from one instruction to the caller. Each part is RECOVER_UNDEFINED if it is unknown. */
struct frame_shape {
	struct recovery sp;
	struct recovery pc;
	struct recovery fp;
	uint32_t is_interpreted; /* the frame pointer leads to a whole interpreted frame */
};

/* As a call has just been made. */
struct tracking tracking_at_entry(void);

/* The same for an interpreted method, whose caller may have moved the stack pointer on. */
struct tracking tracking_at_interpreted_entry(const struct interpreter_facts *facts);

struct tracking tracking_in_compiled_frame(uint32_t frame_bytes);
struct tracking tracking_in_interpreted_frame(void);

/* `offset` is where the instruction is, which tells its unknown results from those of others. */
void tracking_apply(struct tracking *tracking, const struct machine_step *step, uint32_t offset);

/* Keeps what both know, where two ways meet. */
void tracking_join(struct tracking *tracking, const struct tracking *other, uint32_t offset);

struct frame_shape tracking_shape(const struct tracking *tracking,
				  const struct interpreter_facts *facts);
