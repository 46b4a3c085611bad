#pragma once

/* The distinct stacks of a profile, as one format tells them apart: labels are ignored, and frames
 * that are spelled alike are one. Stacks without weight are left out; a stack without frames is
 * given a marker. */

#include <stdio.h>

#include "profile/cost.h"
#include "profile/frames.h"

struct distinct_stack {
	const uint32_t *frames; /* numbers of spellings, outermost first */
	size_t depth;
	weight_t weight; /* in a comparison, the change */
	weight_t base;   /* in a comparison, the weight before it */
};

struct distinct_stacks {
	VECTOR(struct distinct_stack) stacks; /* in order of first appearance */
	struct pool spellings;
	VECTOR(struct frame) examples; /* by spelling: the first frame that had it */
	struct profile_frames frames;
	struct pool sequences;
	VECTOR(uint32_t) sequence_of_sample; /* in the order of the profile's samples */
	bool is_comparison;
};

typedef void frame_speller(FILE *stream, const struct frame *frame);

/* `type` is the position of the sample type that gives the weights. */
MUST_USE struct error *distinct_stacks_init(struct distinct_stacks *distinct,
					    const struct profile *profile, size_t type,
					    frame_speller *spell);

void distinct_stacks_clear(struct distinct_stacks *distinct);

/* The number, in `spellings`, of what `spell` writes. POOL_FAILED when memory runs out. */
MUST_USE uint32_t intern_spelling(struct pool *spellings, frame_speller *spell,
				  const struct frame *frame);

/* One of `sequences`, as a stack without weight. */
struct distinct_stack distinct_stacks_sequence(const struct distinct_stacks *distinct,
					       uint32_t number);

/* A stack without its group frames. */
struct distinct_stack distinct_stacks_calls(const struct distinct_stacks *distinct,
					    struct distinct_stack stack);

/* How many of their outermost frames two stacks have in common. */
size_t distinct_stacks_shared_depth(const struct distinct_stack *left,
				    const struct distinct_stack *right);
