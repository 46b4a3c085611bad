#pragma once

/* The tick plan says when the wall clock looks at the threads, and when a look came too late to
 * stand for the time before it. */

#include "base/util.h"

struct tick_plan {
	uint64_t period_ns; /* as asked for */
	uint64_t mean_ns;   /* between ticks; longer if they are costly */
	uint64_t due;

	uint64_t last_cost;
	uint32_t used_phases; /* one bit for each */
	unsigned int seed;
};

/* `cost` is the CPU time of the tick that began at `ticked_at`. */
void tick_plan_next(struct tick_plan *plan, uint64_t ticked_at, uint64_t cost);

/* The longest time that one look may stand for, when looks are `period_ns` apart. */
uint64_t tick_patience_ns(uint64_t period_ns);

/* Whether so long a time between two ticks is a gap: time that was not observed. */
bool tick_plan_is_gap(const struct tick_plan *plan, uint64_t interval);
