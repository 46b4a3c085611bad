#include "format/report/hot_functions.h"

#include <inttypes.h>

#include "base/marker.h"

static void spell_with_path(FILE *stream, const struct frame *frame)
{
	fprintf(stream, "%d%s%c%s", (int)frame->kind, frame->name, '\0', function_home(frame).path);
}

static void spell_with_line(FILE *stream, const struct frame *frame)
{
	spell_with_path(stream, frame);
	fprintf(stream, "%c%" PRIu32, '\0', function_home(frame).line);
}

/* Lists the functions, and fills `numbers` with the place of each spelling's function. */
static bool list_functions(struct hot_functions *functions, const struct distinct_stacks *distinct,
			   uint32_t *numbers)
{
	frame_speller *spell = distinct->is_comparison ? spell_with_path : spell_with_line;
	struct pool identities = { 0 };
	bool is_whole = true;

	for (size_t i = 0; is_whole && i < distinct->examples.count; i++) {
		struct hot_function function = { .frame = &distinct->examples.items[i] };

		numbers[i] = intern_spelling(&identities, spell, function.frame);
		is_whole = numbers[i] != POOL_FAILED && (numbers[i] < functions->list.count ||
							 vector_push(&functions->list, function));
	}
	pool_clear(&identities);
	return is_whole;
}

static void count_stack(struct hot_functions *functions, const uint32_t *numbers,
			const struct distinct_stack *stack, bool managed_only)
{
	bool is_innermost = true;

	for (size_t i = stack->depth; i-- > 0;) {
		struct hot_function *function = &functions->list.items[numbers[stack->frames[i]]];

		if (managed_only ? !frame_is_managed(function->frame)
				 : !is_innermost && frame_is_group(function->frame))
			continue;
		cost_count(&function->cost, stack, stack->weight, is_innermost);
		cost_count(&function->base, stack, stack->base, is_innermost);
		is_innermost = false;
	}
}

static int compare_functions(const void *left_function, const void *right_function)
{
	const struct hot_function *left = left_function;
	const struct hot_function *right = right_function;

	/* Of equals, the one seen first is usually the nearest to the work. */
	return cost_compare(&left->cost, &right->cost, false)
		       ?: (left->frame > right->frame) - (left->frame < right->frame);
}

struct error *hot_functions_rank(struct hot_functions *functions,
				 const struct distinct_stacks *distinct, bool managed_only)
{
	AUTO_FREE uint32_t *numbers = calloc(distinct->examples.count + 1, sizeof(*numbers));
	size_t kept = 0;

	*functions = (struct hot_functions){ 0 };
	if (!numbers || !list_functions(functions, distinct, numbers)) {
		vector_free(&functions->list);
		return error_oom();
	}
	vector_for_each(stack, &distinct->stacks)
		count_stack(functions, numbers, stack, managed_only);
	vector_for_each(function, &functions->list) {
		if (function->cost.last_stack)
			functions->list.items[kept++] = *function;
	}
	functions->list.count = kept;
	vector_sort(&functions->list, compare_functions);
	return NULL;
}
