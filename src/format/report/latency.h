#pragma once

/* The sums behind the report of a wall, off-CPU or GIL profile: time in each state, by line and by
 * thread. */

#include "format/report/own_costs.h"

struct blamed_line {
	uint32_t frame;  /* the number of its spelling */
	uint32_t is_own; /* the program's code, not a library's */
};

enum latency_state {
	LATENCY_RUNNING,
	LATENCY_RUNNABLE,
	LATENCY_GIL,
	LATENCY_SLEEPING,
	LATENCY_DISK,
	LATENCY_STOPPED,
	LATENCY_AWAITING, /* of tasks, which never share a struct latency with threads */
	LATENCY_STATE_COUNT
};

extern const char *const latency_state_names[LATENCY_STATE_COUNT];

enum latency_section {
	SECTION_OWN_LINES, /* in a GIL profile, all lines; without any others, the parked ones */
	SECTION_OTHER_LINES,
	SECTION_PARKED,  /* the lines of threads that slept in one place throughout */
	SECTION_THREADS, /* the others */
	/* Only tasks have these. */
	SECTION_NEVER_WOKEN,
	SECTION_PARENTS, /* the lines that wait for other tasks */
	SECTION_IDLE,
	SECTION_COUNT
};

struct latency_sum {
	double ns;
	double waited_ns; /* by others, for the GIL */
	double by_state[LATENCY_STATE_COUNT];
};

struct latency_call {
	uint32_t state;
	char text[MAX_CALL_TEXT];
};

/* A line, or a thread. */
struct latency_row {
	struct latency_sum sum;
	struct blamed_line line;
	struct table calls;  /* nanoseconds, by struct latency_call up to its NUL */
	struct table stacks; /* nanoseconds, by sequence; a thread has only those it slept in */
	size_t thread_count; /* in SECTION_PARKED */
	const char *thread;  /* its name; for a line, that of one of its threads */
	const char *process;
	int64_t tid;
	bool is_parked;
	bool serves_requests; /* so it is not idle, and --where may hide that it wakes */
};

typedef VECTOR(struct latency_row) latency_rows; /* copies, which borrow their tables */

struct latency {
	bool is_of_gil;
	bool is_of_tasks;
	bool has_only_parked_lines; /* of the program's own */
	struct latency_sum total;
	size_t thread_count;
	size_t parked_count;
	struct {
		struct latency_sum sum;
		latency_rows rows; /* those that matter most first */
	} sections[SECTION_COUNT];

	struct table lines;
	struct table threads;
	struct ranked_stack ranked;
	struct pool names;
};

/* A GIL profile is about the waiting, if there was any. */
static inline double latency_weight(const struct latency *latency, double ns, double waited_ns)
{
	return latency->total.waited_ns > 0 ? waited_ns : ns;
}

/* The time of which a section's lines have shares. Tasks' own and other lines have one whole. */
static inline double latency_whole_of(const struct latency *latency, enum latency_section section)
{
	return latency->is_of_tasks && section <= SECTION_OTHER_LINES
		       ? latency->sections[SECTION_OWN_LINES].sum.ns +
				 latency->sections[SECTION_OTHER_LINES].sum.ns
		       : latency->sections[section].sum.ns;
}

/* Whether this is a wall, off-CPU or GIL profile that still has its states. */
bool latency_applies(const struct profile *profile);

/* Whether it is a wall or off-CPU one, or a comparison of such, so that it may have tasks. */
bool latency_can_be_split(const struct profile *profile);

/* Clear the result whether or not this fails. */
MUST_USE struct error *latency_init(struct latency *latency, const struct profile *profile,
				    const struct distinct_stacks *distinct,
				    const struct own_code *own);

void latency_clear(struct latency *latency);
