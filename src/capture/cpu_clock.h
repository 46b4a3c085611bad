#pragma once

/* The CPU clock is a timer on each CPU that runs a BPF program at intervals of CPU time. */

#include "base/error.h"
#include "base/vector.h"

struct cpu_timer {
	int cpu;
	int event_fd;
	int link_fd;
};

/* A zeroed clock has no timers. */
struct cpu_clock {
	VECTOR(struct cpu_timer) timers;
	int program_fd;
	uint64_t period_ns;
	uint64_t cpu_changes;
};

/* Starts a timer on each online CPU. Timers that follow tasks instead would miss short-lived ones,
 * since each new task starts a period afresh. */
MUST_USE struct error *cpu_clock_start(struct cpu_clock *clock, int program_fd, uint64_t period_ns);

/* Starts a timer on this CPU, unless it has one or is offline. */
MUST_USE struct error *cpu_clock_add(struct cpu_clock *clock, int cpu, int program_fd,
				     uint64_t period_ns);

/* Starts the timers afresh if programs_cpu_changes() has grown: a new CPU has none, and that of one
 * that was offline stays dead. A failure is tried again at the next call. */
void cpu_clock_follow_cpus(struct cpu_clock *clock, uint64_t cpu_changes);

/* Stops the timers, and returns once the program is no longer running. Quicker than
 * cpu_clock_clear(). */
void cpu_clock_stop(const struct cpu_clock *clock);

void cpu_clock_clear(struct cpu_clock *clock);
