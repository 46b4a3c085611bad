#pragma once

/* The CPU clock runs a BPF program on each CPU at intervals of CPU time.
 *
 * One timer would fall in step with a program that beats at its rate, and always find it in the
 * same place. So each CPU has two, which share the rate in an irrational ratio. Every sample still
 * stands for one period, and samples spread evenly over any beat that is a simple multiple or
 * fraction of the rate. The ratio changes now and then, in case a beat meets one of the two. */

#include "base/error.h"
#include "base/vector.h"
#include "capture/perf_program.h"

struct cpu_timer {
	int cpu;
	bool is_slower; /* of its CPU's two */
	int event_fd;
	int link_fd;
};

/* A zeroed clock has no timers. */
struct cpu_clock {
	VECTOR(struct cpu_timer) timers;
	struct perf_program program;
	uint64_t period_ns;
	uint64_t cpu_changes;
	unsigned int turn; /* how often the ratio has changed */
	uint64_t turn_due; /* on the monotonic clock */
};

/* Starts the timers of each online CPU. Timers that follow tasks instead would miss short-lived
 * ones, since each new task starts a period afresh. The program's cookie is `period_ns`. */
MUST_USE struct error *cpu_clock_start(struct cpu_clock *clock, struct perf_program program,
				       uint64_t period_ns);

/* Starts a single, even timer on this CPU, unless it has one or is offline. That suits a caller who
 * wants one sample soon, rather than fair shares. */
MUST_USE struct error *cpu_clock_add(struct cpu_clock *clock, int cpu, struct perf_program program,
				     uint64_t period_ns);

/* Changes the ratio if `turn_due` has come. Wake up for that: a change starts the timers' periods
 * afresh, so it must not wait for something that a target does. */
void cpu_clock_turn(struct cpu_clock *clock);
/* Starts the timers afresh if programs_cpu_changes() has grown: a new CPU has none, and that of one
 * that was offline stays dead. A failure is tried again at the next call. */
void cpu_clock_follow_cpus(struct cpu_clock *clock, uint64_t cpu_changes);

/* Stops the timers, and returns once the program is no longer running. Quicker than
 * cpu_clock_clear(). */
void cpu_clock_stop(const struct cpu_clock *clock);

void cpu_clock_clear(struct cpu_clock *clock);
