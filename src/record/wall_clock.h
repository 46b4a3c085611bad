#pragma once

#include "record/thread_time.h"

/* Accounts for all of every thread's time, on the CPU and off it. */
struct ledger;

/* An unbroken hold of the GIL, from its first sighting to its last. */
struct gil_hold {
	struct whereabouts where; /* the last */
	uint64_t ns;
};

struct ledger_sink {
	void (*on_sighting)(void *context, const struct whereabouts *where); /* at once */
	void (*on_charge)(void *context, const struct charge *charge); /* once it is weighed */
	void *context;
};

/* `collector` must have been opened with `scans_threads`, and must outlive the result. The owner
 * runs the sampler at `period_ns`, and passes its observations on. NULL without memory. */
struct ledger *ledger_new(struct collector *collector, uint64_t period_ns,
			  const struct ledger_sink *sink);

/* Accepts NULL. */
void ledger_free(struct ledger *ledger);

void ledger_add_sample(struct ledger *ledger, const struct observation *observation);

/* When the next tick should come, on the monotonic clock. */
uint64_t ledger_tick_due(const struct ledger *ledger);

/* Looks at every thread. It also drains the collector. */
MUST_USE struct error *ledger_tick(struct ledger *ledger);

/* Charges all time up to the last tick, and gives the time of that. */
uint64_t ledger_settle(struct ledger *ledger);

/* Call it after settling, when the collector is reset. False without memory. */
MUST_USE bool ledger_forget_stacks(struct ledger *ledger);

/* Its thread is NULL if there was none. */
const struct gil_hold *ledger_longest_hold(const struct ledger *ledger);
