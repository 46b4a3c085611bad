#pragma once

/* The rows of top's views: which row a frame or a set of labels belongs to, and what it is called.
 * ranking.c counts the samples towards them. */

#include "cli/top/ranking.h"
#include "format/report/breakdown.h"
#include "profile/frames.h"

#define NO_ROW POOL_FAILED

/* The row of a frame in each view of code, or of a set of labels in each of the others. */
struct row_numbers {
	uint32_t in[TOP_VIEW_COUNT];
};

/* While it is in use, the ranking has the rows of every view, in the order of their keys. */
struct top_rows {
	struct top_ranking *ranking;
	const struct profile *profile;
	const struct top_query *query;
	struct profile_frames frames;
	VECTOR(struct row_numbers) by_frame; /* and last, for a stack with no frame to show */
	VECTOR(struct row_numbers) by_labels;
	uint32_t step_rows[TOP_MAX_STEPS];

	/* Of the sample in hand. A frame that a view passes over has NO_ROW in it. */
	VECTOR(struct row_numbers) stack; /* innermost first */
	struct ranked_stack ranked;
	struct blame blame; /* only if own lines are needed */

	bool is_out_of_memory;
};

/* The first three members are set, and the others are zero. Clear it whether or not this fails. */
MUST_USE struct error *top_rows_init(struct top_rows *rows);

/* Takes a sample in hand. False without memory. */
MUST_USE bool top_rows_read(struct top_rows *rows, const struct profile_sample *sample);

void top_rows_clear(struct top_rows *rows);
