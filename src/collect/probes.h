#pragma once

/* Keeps probes planted on functions, in each observed process that has them. */

#include "collect/collector.h"

/* A function to probe. A hit arrives as an event whose rule is the request's index. */
struct probe_request {
	const char *symbol;         /* NULL leaves this index unused */
	const char *library;        /* a path or the start of a file's name; empty for any */
	const char *likely_library; /* probed before a process loads it; may be NULL */
	bool uses_debug_files;      /* the symbol may be in one of those alone */
	bool is_throw;              /* chooses the BPF program */
};

struct probe_findings {
	bool has_library;
	bool has_function;
	bool has_indirect;
	bool was_probed_late;
	char hidden_in[128]; /* the name of a file that has the function at an unknown place */
};

/* A zeroed one, with the first three members filled in, is empty. */
struct probes {
	struct collector *collector;
	struct probe_request requests[MAX_EVENT_RULES];
	uint32_t request_count;

	struct table files;     /* by identity and time of change */
	struct table by_serial; /* of pointers to those, by mapped file */
	struct table hosts;     /* by process id */
	VECTOR(struct probed_file *) expected;
	size_t planted_count;
	size_t kept_count;
	bool is_under_way; /* the owner sets it once hits count */
	struct probe_findings findings[MAX_EVENT_RULES];
};

/* Looks at the files that the target is likely to load, so that their probes are there before
 * they are. `command` may be NULL. */
void probes_expect(struct probes *probes, const char *command);

/* Plants what a process lacks. */
MUST_USE struct error *probes_update(struct probes *probes, const struct process *process);

/* Removes the probes of processes that have gone. */
void probes_tidy(struct probes *probes);

struct near_names;

/* Adds the names, in the files that were searched, that are close to a request's symbol. */
void probes_find_near(const struct probes *probes, uint32_t request, struct near_names *near);

void probes_clear(struct probes *probes);
