#pragma once

/* Churn is labels whose values come and go: the ids of processes and threads, and names like
 * Thread-812. Each value repeats its stacks, so a sum over a long time would grow without end. A
 * sum that is made here loses such a label once it has many more values than any one part had. */

#include "base/table.h"
#include "profile/profile.h"
#include "shape/label_query.h"

#define CHURNING_LABEL_COUNT 4

/* A zeroed one is ready. */
struct churn {
	const struct query *query; /* whose keys stay in any case; may be NULL */
	struct churning_label {
		struct table values; /* of the number of the last part that had each */
		size_t most_in_a_part;
		bool is_dropped;
	} labels[CHURNING_LABEL_COUNT];
	size_t part_count;
};

/* As profile_accumulate(). */
MUST_USE struct error *churn_accumulate(struct churn *churn, struct profile **sum,
					const struct profile *part);

/* Adds a comment that names the labels that the sum has lost, if any. */
MUST_USE struct error *churn_note(const struct churn *churn, struct profile *sum);

void churn_clear(struct churn *churn);
