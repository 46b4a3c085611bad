#pragma once

/* The summary that `watch` prints at its end: how often each stack repeated and each rule
 * applied. */

#include "watch/watch.h"

#define MAX_TITLE_BYTES 160

/* The events of one rule that had the same stack. */
struct stack_sum {
	uint32_t number;
	uint64_t count;
	uint64_t longest_ns; /* of a stall */
	bool has_other_titles;
	char title[MAX_TITLE_BYTES]; /* of the first event, or of the longest stall */
};

/* A zeroed summary is empty. */
struct watch_summary {
	VECTOR(struct stack_sum) sums; /* by number */
};

/* False without memory. */
MUST_USE bool watch_summary_add(struct watch_summary *summary, const struct event *event);

/* Call it once, after watch_stop(). */
void watch_summary_show(struct watch_summary *summary, const struct watch *watch,
			const struct watch_rules *rules);

void watch_summary_clear(struct watch_summary *summary);
