#pragma once

/* Ranking a profile's functions, for the tables of the text report. */

#include "format/folded/distinct_stacks.h"

struct hot_function {
	const struct frame *frame; /* one of its frames */
	struct cost cost;          /* in a comparison, the change */
	struct cost base;          /* in a comparison, the cost before it */
};

/* The functions in a profile's stacks, by falling self weight and then total weight. In a
 * comparison, a function is the same one after it has moved within its file. */
struct hot_functions {
	VECTOR(struct hot_function) list;
};

/* With `managed_only`, other frames are passed over, so their weight is the self weight of the
 * managed function that called them. Free the result with vector_free(&functions->list). */
MUST_USE struct error *hot_functions_rank(struct hot_functions *functions,
					  const struct distinct_stacks *distinct,
					  bool managed_only);
