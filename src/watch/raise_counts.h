#pragma once

/* How often each line has raised each type. BPF counts by raise site, and the first event of a site
 * gives its name. */

#include "base/pool.h"
#include "capture/programs.h"
#include "profile/event.h"

/* The strings last as long as the counts. */
struct raising_line {
	uint64_t count;
	uint64_t reported; /* of those, the ones that got a stack */
	uint32_t rule;
	uint32_t line;
	const char *file;
	const char *function;
	const char *qualname;
	const char *type;
	uint32_t number; /* of its first event's stack */
};

typedef VECTOR(struct raising_line) raising_lines;

/* A zeroed one is empty. */
struct raise_counts {
	struct pool strings;
	struct table lines;
	struct table sites; /* of pointers to lines */
};

/* Notes an event that got a stack. `place` is the frame that raised. False without memory. */
MUST_USE bool raise_counts_note(struct raise_counts *counts, uint32_t rule, uint64_t site,
				const struct frame *place, const struct event *event);

/* Fills an empty list with a rule's lines, the most frequent first. False without memory. */
MUST_USE bool raise_counts_list(const struct raise_counts *counts, const struct programs *programs,
				uint32_t rule, raising_lines *lines);

void raise_counts_clear(struct raise_counts *counts);
