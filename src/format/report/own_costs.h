#pragma once

/* The sums behind the tables that a report opens with: by own line, by own function and by library.
 */

#include "format/folded/distinct_stacks.h"
#include "format/report/breakdown.h"

struct own_line {
	const struct frame *frame; /* one of those on the line */
	struct line_causes causes;
};

struct own_costs {
	VECTOR(struct own_line) lines; /* the heaviest first, after own_costs_add_all() */
	struct breakdown elsewhere;    /* the stacks without an own line, by library */
	struct breakdown libraries;
	/* The stacks that have own frames, with only those. It borrows all but `stacks`. */
	struct distinct_stacks own_stacks;

	struct ranked_stack ranked;
	struct pool names;
	struct pool places;
	struct pool sequences;
};

/* `own` may be NULL. */
void own_costs_init(struct own_costs *costs, const struct distinct_stacks *distinct,
		    const struct own_code *own);

/* False without memory. */
MUST_USE bool own_costs_add(struct own_costs *costs, const struct distinct_stack *stack);

/* Adds every stack of `distinct`, and sorts. */
MUST_USE bool own_costs_add_all(struct own_costs *costs, const struct distinct_stacks *distinct);

void own_costs_clear(struct own_costs *costs);

/* Fills `ranked` with the frames of a distinct stack. False without memory. */
MUST_USE bool rank_distinct_stack(const struct distinct_stacks *distinct,
				  const struct distinct_stack *stack, struct ranked_stack *ranked);

/* The same, and blames it. */
MUST_USE bool blame_distinct_stack(const struct distinct_stacks *distinct,
				   const struct distinct_stack *stack, struct ranked_stack *ranked,
				   struct pool *names, struct blame *blame);
