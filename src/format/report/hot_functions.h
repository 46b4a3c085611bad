#pragma once

#include "format/folded/distinct_stacks.h"

struct hot_function {
	const struct frame *frame; /* one of its frames */
	weight_t self;
	weight_t total;     /* a stack counts once, however often the function is in it */
	weight_t base_self; /* in a comparison those two are changes, from these */
	weight_t base_total;
	const struct distinct_stack *last_counted;
};

/* The functions in a profile's stacks, by falling self weight and then total weight. In a
 * comparison, a function is the same one after it has moved within its file, or with it. */
struct hot_functions {
	VECTOR(struct hot_function) list;
};

/* With `python_only`, other frames are passed over, so their weight is the self weight of the
 * Python function that called them. Free the result with vector_free(&functions->list). */
MUST_USE struct error *hot_functions_rank(struct hot_functions *functions,
					  const struct distinct_stacks *distinct, bool python_only);
