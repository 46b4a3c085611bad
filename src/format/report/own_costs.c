#include "format/report/own_costs.h"

#include <inttypes.h>

void own_costs_init(struct own_costs *costs, const struct distinct_stacks *distinct,
		    const struct own_code *own)
{
	*costs = (struct own_costs){ .own_stacks = *distinct, .ranked.own = own };
	memset(&costs->own_stacks.stacks, 0, sizeof(costs->own_stacks.stacks));
}

bool rank_distinct_stack(const struct distinct_stacks *distinct, const struct distinct_stack *stack,
			 struct ranked_stack *ranked)
{
	ranked_stack_restart(ranked);
	for (size_t i = 0; i < stack->depth; i++) {
		if (!ranked_stack_push(ranked, &distinct->examples.items[stack->frames[i]]))
			return false;
	}
	return true;
}

bool blame_distinct_stack(const struct distinct_stacks *distinct,
			  const struct distinct_stack *stack, struct ranked_stack *ranked,
			  struct pool *names, struct blame *blame)
{
	return rank_distinct_stack(distinct, stack, ranked) && blame_stack(ranked, names, blame);
}

/* A comprehension or a lambda shares its line with the function around it. */
static void spell_place(FILE *stream, const struct frame *frame)
{
	fprintf(stream, "%" PRIu32 " %s%c%s", frame->line, frame->file, '\0',
		frame->line ? "" : frame->name);
}

static bool add_to_line(struct own_costs *costs, const struct blame *blame, double weight)
{
	const struct frame *frame = costs->ranked.frames.items[blame->line].frame;
	uint32_t number = intern_spelling(&costs->places, spell_place, frame);

	if (number == POOL_FAILED ||
	    (number == costs->lines.count &&
	     !vector_push(&costs->lines, (struct own_line){ .frame = frame })))
		return false;
	return line_causes_add(&costs->lines.items[number].causes, blame, weight);
}

static bool add_own_frames(struct own_costs *costs, struct distinct_stack stack)
{
	AUTO_FREE uint32_t *frames = calloc(stack.depth, sizeof(*frames));
	size_t depth = 0;

	if (!frames)
		return false;
	for (size_t i = 0; i < stack.depth; i++) {
		if (ranked_stack_is_own(&costs->ranked, i))
			frames[depth++] = stack.frames[i];
	}

	uint32_t number = pool_intern(&costs->sequences, frames, depth * sizeof(*frames));
	if (number == POOL_FAILED)
		return false;
	stack.frames = pool_bytes(&costs->sequences, number);
	stack.depth = depth;
	return vector_push(&costs->own_stacks.stacks, stack);
}

bool own_costs_add(struct own_costs *costs, const struct distinct_stack *stack)
{
	const struct distinct_stack calls = distinct_stacks_calls(&costs->own_stacks, *stack);
	double weight = (double)stack->weight;
	struct blame blame;

	if (!blame_distinct_stack(&costs->own_stacks, &calls, &costs->ranked, &costs->names,
				  &blame))
		return false;
	blame_only_sources(&costs->ranked, &costs->names, &blame);
	if (!blame.library || !breakdown_add(&costs->libraries, blame.library, weight))
		return false;
	if (!blame.is_own)
		return breakdown_add(&costs->elsewhere, blame.library, weight);
	return add_to_line(costs, &blame, weight) && add_own_frames(costs, calls);
}

static int compare_lines(const void *left_line, const void *right_line)
{
	const struct own_line *left = left_line;
	const struct own_line *right = right_line;

	if (left->causes.calls.total != right->causes.calls.total)
		return left->causes.calls.total > right->causes.calls.total ? -1 : 1;
	return (left->frame > right->frame) - (left->frame < right->frame);
}

bool own_costs_add_all(struct own_costs *costs, const struct distinct_stacks *distinct)
{
	vector_for_each(stack, &distinct->stacks) {
		if (!own_costs_add(costs, stack))
			return false;
	}
	vector_sort(&costs->lines, compare_lines);
	return true;
}

void own_costs_clear(struct own_costs *costs)
{
	vector_for_each(line, &costs->lines)
		line_causes_clear(&line->causes);
	vector_free(&costs->lines);
	breakdown_clear(&costs->elsewhere);
	breakdown_clear(&costs->libraries);
	vector_free(&costs->own_stacks.stacks);
	ranked_stack_clear(&costs->ranked);
	pool_clear(&costs->names);
	pool_clear(&costs->places);
	pool_clear(&costs->sequences);
}
