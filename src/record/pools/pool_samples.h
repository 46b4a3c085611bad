#pragma once

/* Puts the CPU samples of a native pool's threads under their callers. Such a sample waits for a
 * second first, since a caller that was running is recognized by its own samples. */

#include "collect/collector.h"
#include "record/pools/callers.h"
#include "record/thread_time.h"

struct waiting_sample;

/* A zeroed one, with the first four members filled in, is ready and stopped. */
struct pool_samples {
	struct collector *collector;
	enum frame_selection selection;
	/* Gets each sample that was taken, in their order. */
	void (*deliver)(void *context, const struct thread_sample *where, uint64_t time);
	void *context;

	bool is_started;
	struct pool_libraries libraries;
	struct known_calls calls;
	struct table threads; /* by space and id */
	struct table spaces;  /* those in which a pool thread has been seen */
	VECTOR(struct waiting_sample *) waiting;
	site_list joined;
};

/* It does nothing unless the collector was opened with `may_take_rolls`. */
void pool_samples_start(struct pool_samples *pools);

/* Delivers what waits, and frees all. */
void pool_samples_stop(struct pool_samples *pools);

void pool_samples_add_answer(struct pool_samples *pools, const struct sample *answer);

/* Must be shown every sample, straight after collector_observe(). True if it is a pool thread's,
 * which is then delivered later. */
bool pool_samples_take(struct pool_samples *pools, const struct observation *observation);

/* Delivers the samples that have waited long enough, or all. */
void pool_samples_release(struct pool_samples *pools, bool wants_all);

/* Call it before the collector is reset, when no sample waits. */
void pool_samples_forget(struct pool_samples *pools);
