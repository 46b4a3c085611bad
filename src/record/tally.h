#pragma once

/* A tally sums values by thread, stack and labels. Frames are named only when it becomes a profile.
 */

#include "collect/collector.h"
#include "profile/profile.h"

#define MAX_TALLY_VALUES 2

/* A zeroed tally is empty. */
struct tally {
	struct table rows;
	struct table thread_ends; /* by thread id: where its last span ends */
	size_t span_count;
};

struct tally_key {
	const struct thread *thread; /* NULL if unknown */
	stack_id stack;
	label_set_id labels;
};

struct tally_row {
	int64_t values[MAX_TALLY_VALUES];
	span_list spans;
};

/* A new row is zeroed. NULL without memory. */
struct tally_row *tally_row(struct tally *tally, const struct tally_key *key);

/* Notes when some of a row's time was spent. A thread's spans must come in order. One that would
 * overlap the last, or leave a gap of at most `slack`, is moved to follow it directly. One that
 * there is no memory for is left out. */
void tally_add_span(struct tally *tally, struct tally_row *row, struct span span, int64_t slack);

/* Adds every row to `profile`. */
MUST_USE struct error *tally_export(const struct tally *tally, struct collector *collector,
				    enum frame_selection selection, struct profile *profile);

void tally_clear(struct tally *tally);
