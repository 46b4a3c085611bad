#pragma once

/* HotSpot has no unwind tables, and states a frame's size only for the places where it makes calls.
 * A sweep goes once through a piece of its code, from its entries on, and works out the frame's
 * shape at every instruction. */

#include "base/vector.h"
#include "runtime/hotspot/tracking.h"

/* It lasts until the next. All offsets here count from the start of a blob. */
struct stretch {
	uint32_t offset;
	struct frame_shape shape;
};

struct leap {
	uint32_t from;
	uint32_t to;
};

typedef VECTOR(struct leap) leap_list;

/* A zeroed one is empty. */
struct swept_code {
	VECTOR(struct stretch) stretches;
	VECTOR(uint32_t) returns; /* the ends of the calls, in order */
	leap_list loops;          /* the jumps and branches that go back */
	/* Branches to code that nothing else runs into, and that begins with a call. They lead to
	 * the end of that call. */
	leap_list detours;
};

struct sweep_plan {
	const uint8_t *blob; /* a copy, at least from `start` to `end` */
	uint64_t address;
	uint32_t start;
	uint32_t end;
	struct interpreter_facts facts;
	struct tracking at_entry;
	struct tracking elsewhere; /* at code that nothing is seen to lead to */
	uint32_t entries[3];       /* 0 for none */
	/* From here on `elsewhere` holds, whatever came before. The entry of a method that is out
	 * of date is overwritten with a jump, which leaves half an instruction. 0 for none. */
	uint32_t body;
};

/* Adds to `swept`, which must not have gone past the plan's start. False without memory, or for
 * code that would take much more of it than any that a JVM makes. */
MUST_USE bool sweep(const struct sweep_plan *plan, struct swept_code *swept);

/* NULL outside of what was swept. */
const struct frame_shape *swept_shape_at(const struct swept_code *swept, uint32_t offset);

bool swept_is_return(const struct swept_code *swept, uint32_t offset);

size_t swept_bytes(const struct swept_code *swept);

void swept_clear(struct swept_code *swept);
