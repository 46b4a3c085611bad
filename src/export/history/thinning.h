#pragma once

/* Thinning makes a sum of many files small, by sampling their samples once more.
 *
 * A sample that weighs a step or more is kept as it is. The lighter ones are laid end to end, a
 * random point is drawn in each step of that line, and the sample under a point is given a step's
 * weight. So no figure is biased. Each service has a line of its own, and stacks with the same
 * callers lie side by side on it, so that the errors within a service or a box mostly cancel. */

#include "export/history/summary.h"

#define THINNING_LINES 1024

/* Set the first two, and zero the rest. */
struct thinning {
	double step; /* 0 keeps every sample */
	enum service_source source;

	unsigned short random_state[3];
	struct thinning_line {
		double to_point; /* these two are in steps, and 0 before its first sample */
		double from_point_to_next_step;
	} lines[THINNING_LINES];
	VECTOR(long double) totals; /* of all that was offered, by sample type */
	size_t offered_count;
	size_t kept_count;
};

/* Gives what is kept of the skim's chosen samples. `outline` is the skim's. */
MUST_USE struct error *thinning_take(struct thinning *thinning, struct skim *skim,
				     const struct profile *outline, struct profile **out);

/* Scales the sum of what was kept to the totals of what was offered, which it nearly has. */
void thinning_restore_totals(const struct thinning *thinning, struct profile *sum);

void thinning_clear(struct thinning *thinning);
