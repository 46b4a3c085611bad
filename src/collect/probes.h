#pragma once

#include "collect/collector.h"
#include "watch/rules.h"

/* Keeps probes planted in each observed process, for the rules that name a function. A zeroed one,
 * with the first two members filled in, is empty. */
struct probes {
	struct collector *collector;
	const struct watch_rules *rules;

	struct table files;     /* by identity and time of change */
	struct table by_serial; /* of pointers to those, by mapped file */
	struct table hosts;     /* by process id */
	VECTOR(struct probed_file *) expected;
	size_t planted_count;
	size_t kept_count;
	bool has_warned;
	bool is_under_way; /* the owner sets it once events count */
	struct rule_findings {
		bool has_library;
		bool has_function;
		bool has_indirect;
		bool was_probed_late;
	} findings[MAX_EVENT_RULES];
};

/* Looks at the files that the target is likely to load, so that their probes are there before
 * they are. `command` may be NULL. */
void probes_expect(struct probes *probes, const char *command);

/* Plants what a process lacks. */
MUST_USE struct error *probes_update(struct probes *probes, const struct process *process);

/* Removes the probes of processes that have gone. */
void probes_tidy(struct probes *probes);

/* Why a rule has found no function so far, with the near matches; NULL if it has found one. */
MUST_USE struct error *probes_explain(const struct probes *probes, uint32_t rule);

void probes_clear(struct probes *probes);
