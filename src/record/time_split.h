#pragma once

/* Divides a thread's time into running, queued and asleep by the scheduler's counters. The states
 * that ticks find could not do it: the tick itself preempts the thread, and comes late when the
 * machine is busy. */

#include "base/util.h"
#include "bpf/records.h"

enum time_kind {
	TIME_RUNNING,
	TIME_QUEUED,
	TIME_ASLEEP,
	TIME_KIND_COUNT
};

static inline enum time_kind time_kind_of(enum thread_state state)
{
	if (state == THREAD_RUNNING)
		return TIME_RUNNING;
	return state == THREAD_RUNNABLE ? TIME_QUEUED : TIME_ASLEEP;
}

struct time_split {
	struct thread_status last;
	uint64_t seen_at;
	/* The sum grows by exactly the time that passes. One can fall, when a counter catches up.
	 */
	int64_t owed[TIME_KIND_COUNT];

	int64_t open_wait; /* already counted as queued, though the kernel has not yet */
	bool woke_into_queue;
	int64_t run_ahead; /* counted as running since it last slept, beyond the kernel's count */
};

/* Begins at `now`, or at the thread's birth if that was after `since`. */
void time_split_begin(struct time_split *split, const struct thread_status *status, uint64_t since,
		      uint64_t now);

void time_split_advance(struct time_split *split, const struct thread_status *status, uint64_t now);
