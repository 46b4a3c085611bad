#pragma once

/* What a function costs, as the text report and `top` both count it: which frames are one function,
 * its self and total weight, and the order of the rows. */

#include "base/frame.h"

/* Wide enough that no sum of a profile's values overflows. */
typedef __int128 weight_t;

/* Where a function is defined. Frames with the same kind, name and home are one function. */
struct function_home {
	const char *path;
	uint32_t line; /* its first; 0 if unknown */
};

/* A native function's home is its library, since its lines can come from many source files. */
static inline struct function_home function_home(const struct frame *frame)
{
	return frame->module ? (struct function_home){ frame->module->path, 0 }
			     : (struct function_home){ frame->file, frame->start_line };
}

/* A zeroed cost is that of a function in no stack. */
struct cost {
	weight_t self;          /* of the stacks in which it is innermost */
	weight_t total;         /* of the stacks in which it is */
	const void *last_stack; /* the last one that was counted */
};

/* Counts one frame of a stack, and is called for the innermost frame first. `stack` is any address
 * that tells stacks apart: each counts once, however often the function is in it. */
static inline void cost_count(struct cost *cost, const void *stack, weight_t weight,
			      bool is_innermost)
{
	if (cost->last_stack == stack)
		return;
	cost->last_stack = stack;
	cost->total += weight;
	cost->self += is_innermost ? weight : 0;
}

/* For sorting by falling self weight and then total weight, or with `by_total` the other way. */
static inline int cost_compare(const struct cost *left, const struct cost *right, bool by_total)
{
	int self = (left->self < right->self) - (left->self > right->self);
	int total = (left->total < right->total) - (left->total > right->total);

	return by_total ? total ?: self : self ?: total;
}
