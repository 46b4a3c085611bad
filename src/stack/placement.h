#pragma once

/* Finds the native frame in which each run of managed frames executes. A run is what one call of
 * the evaluator has on the stack. Everything here is innermost first. */

#include "native/unwind/unwind.h"
#include "stack/sites.h"

struct managed_run {
	uint32_t start;  /* its innermost frame */
	uint32_t end;    /* one past its outermost frame */
	uint32_t holder; /* the native frame, if the run is placed */
	uint64_t anchor; /* 0 if the walk ended inside it */
};

struct placement {
	/* Set by the caller. */
	const struct sites *sites;
	const struct native_frame *natives;
	const site_id *native_sites;
	size_t native_count;     /* lowered if the outer ones are not this stack's */
	enum cause native_cause; /* then cleared */
	bool has_extents;        /* the native frames know their parts of the stack */
	bool has_anchors;        /* the runs' anchors are addresses in the C stack */
	bool managed_is_whole;
	bool may_have_host; /* an evaluator without a run may be another interpreter's */
	struct managed_run *runs;
	size_t run_count;

	size_t placed_count; /* the runs from here outwards have no known place */
};

void placement_solve(struct placement *placement);

/* Finds the native frame before `end` that holds frames which the thrower has linked in, outside
 * the first `placed_count` runs. False if that is not certain. */
bool placement_find_thrower(const struct placement *placement, size_t end, size_t *holder);

/* The first call of the evaluator from `start` outwards, or `native_count`. */
size_t placement_next_evaluator(const struct placement *placement, size_t start);

/* The first native frame that lies outside all the placed runs and their holders. */
static inline size_t placement_first_free(const struct placement *placement)
{
	return placement->placed_count ? placement->runs[placement->placed_count - 1].holder + 1
				       : 0;
}
