#include "record/time_split.h"

void time_split_begin(struct time_split *split, const struct thread_status *status, uint64_t since,
		      uint64_t now)
{
	*split = (struct time_split){ .last = *status, .seen_at = now };
	if (status->started_at < since || status->started_at > now)
		return;
	split->last =
		(struct thread_status){ .identity = status->identity, .state = THREAD_RUNNING };
	split->seen_at = status->started_at;
}

void time_split_advance(struct time_split *split, const struct thread_status *status, uint64_t now)
{
	const struct thread_status *last = &split->last;
	enum time_kind kind = time_kind_of(status->state);
	bool may_have_slept = status->voluntary_switches != last->voluntary_switches ||
			      kind == TIME_ASLEEP || time_kind_of(last->state) == TIME_ASLEEP;
	/* A thread that calls exec takes the id of its process's first, and brings its own
	 * counters. */
	bool is_comparable = status->identity == last->identity;
	int64_t ran = is_comparable ? (int64_t)(status->cpu_ns - last->cpu_ns) : 0;
	int64_t queued = is_comparable ? (int64_t)(status->queued_ns - last->queued_ns) : 0;

	/* A wait is counted only when it ends. Its first part may have been taken for sleep. */
	if (queued || kind != TIME_QUEUED) {
		queued -= MIN(split->open_wait, queued);
		may_have_slept |= split->woke_into_queue;
		split->open_wait = 0;
		split->woke_into_queue = false;
	}

	int64_t rest = (int64_t)(now - split->seen_at) - ran - queued;
	if (kind == TIME_QUEUED && !may_have_slept && rest > 0) {
		split->open_wait += rest;
		queued += rest;
		rest = 0;
	}
	split->woke_into_queue |= kind == TIME_QUEUED && may_have_slept;

	/* The count of a running thread lags, and catches up when it sleeps. */
	if (may_have_slept) {
		int64_t counted_before = MIN(split->run_ahead, ran);

		ran -= counted_before;
		rest += counted_before;
	}
	split->run_ahead = may_have_slept ? 0 : split->run_ahead + rest;

	/* If it never slept, the rest is interrupts, a hypervisor, or a counter's lag. */
	split->owed[may_have_slept ? TIME_ASLEEP : TIME_RUNNING] += rest;
	split->owed[TIME_RUNNING] += ran;
	split->owed[TIME_QUEUED] += queued;
	split->last = *status;
	split->seen_at = now;
}
