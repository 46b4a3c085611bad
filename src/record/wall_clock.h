#pragma once

/* The wall clock accounts for all of every thread's time, on the CPU and off it.
 *
 * At each tick it scans the threads. The scheduler's counters say how much of the time since the
 * last tick a thread spent running, queued and asleep (time_split.h). They do not say where, so
 * stacks are gathered apart: the timer's samples for a running thread, and a reading at each tick
 * for any other. A thread that has not run keeps its last stack, and is not read again. From time
 * to time the stacks of each kind share out that kind's time (thread_time.h).
 *
 * A tick that comes far too late ends a gap (tick_plan.h). What a thread did off the CPU in a gap
 * is known only from when it last ran; the rest is `[not observed]`. */

#include "collect/collector.h"
#include "record/thread_time.h"

struct wall_clock;

struct wall_clock_sink {
	void (*on_sighting)(void *context, const struct sighting *sighting); /* at once */
	void (*on_charge)(void *context, const struct charge *charge); /* once it is weighed */
	void *context;
};

/* `collector` must have been opened with `scans_threads`, and must outlive the result. The owner
 * runs the sampler at `period_ns`, and passes its observations on. NULL without memory. */
struct wall_clock *wall_clock_new(struct collector *collector, enum frame_selection selection,
				  uint64_t period_ns, const struct wall_clock_sink *sink);

/* Accepts NULL. */
void wall_clock_free(struct wall_clock *clock);

/* A sample may come a few seconds after ticks that followed it. */
void wall_clock_add_sample(struct wall_clock *clock, const struct observation *observation);

/* Call it before a process that has ended is forgotten. */
void wall_clock_note_end(struct wall_clock *clock, const struct process *process);

/* When the next tick should come, on the source's clock. */
uint64_t wall_clock_tick_due(const struct wall_clock *clock);

/* Looks at every thread. It also drains the collector. */
MUST_USE struct error *wall_clock_tick(struct wall_clock *clock);

/* Charges all time up to the last tick, and gives the time of that. */
uint64_t wall_clock_settle(struct wall_clock *clock);

/* Call it after settling, when the collector is reset. False without memory. */
MUST_USE bool wall_clock_forget_stacks(struct wall_clock *clock);

/* The length of all gaps so far. */
uint64_t wall_clock_gap_ns(const struct wall_clock *clock);
