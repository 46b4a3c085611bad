#pragma once

/* Turns the spans that BPF times into one report for each stall of an event loop or of the GIL. */

#include "profile/event.h"
#include "watch/gaps.h"
#include "watch/polls.h"
#include "watch/python_events.h"

struct stall_report {
	struct event_stall stall;
	uint64_t since;
	const struct thread *thread;
	struct event_stack stack; /* whoever gets the report may take its locals */
};

/* A zeroed one, with the first seven members filled in, is ready. */
struct watch_stalls {
	struct collector *collector;
	struct stall_marks marks;
	enum frame_selection selection;
	bool with_locals;
	uint64_t least_ns;
	void (*on_stall)(void *context, struct stall_report *report);
	void *context;

	uint64_t due_at;
	struct polls polls;
	uint64_t read_at;
	bool has_python;
	bool has_gil; /* that can be timed */
	pid_t pid_without_gil;
	pid_t pid_with_greenlet;
	struct table suspects; /* by struct stall_key */
};

/* Finds the loops that are stuck already, which BPF will not see leave a poll. */
MUST_USE struct error *watch_stalls_start(struct watch_stalls *stalls);

/* Warns, once, of a Python whose GIL cannot be timed. */
void watch_stalls_consider(struct watch_stalls *stalls, const struct process *process);

/* Call it at `due_at`. It may drain the collector. */
MUST_USE struct error *watch_stalls_check(struct watch_stalls *stalls);

/* Reports the stalls that are still going on. */
MUST_USE struct error *watch_stalls_finish(struct watch_stalls *stalls);

/* Adds what could not be timed. */
void watch_stalls_explain(const struct watch_stalls *stalls, struct watch_gaps *gaps);

/* Whether it refers to stacks, so that the collector must not be reset. */
bool watch_stalls_hold_stacks(const struct watch_stalls *stalls);

void watch_stalls_clear(struct watch_stalls *stalls);
