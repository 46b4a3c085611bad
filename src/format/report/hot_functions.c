#include "format/report/hot_functions.h"

#include <inttypes.h>

static void spell_with_file_name(FILE *stream, const struct frame *frame)
{
	fprintf(stream, "%d%s%c%s", (int)frame->kind, frame->name, '\0',
		base_name(function_home(frame).path));
}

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
			const struct distinct_stack *stack, bool python_only)
{
	bool is_innermost = true;

	for (size_t i = stack->depth; i-- > 0;) {
		struct hot_function *function = &functions->list.items[numbers[stack->frames[i]]];

		if (python_only && function->frame->kind != FRAME_PYTHON)
			continue;
		cost_count(&function->cost, stack, stack->weight, is_innermost);
		cost_count(&function->base, stack, stack->base, is_innermost);
		is_innermost = false;
	}
}

/* The functions of one name, in files of one name, that are on only one side of a comparison. */
struct namesakes {
	struct hot_function *gone;
	struct hot_function *added;
	size_t count;
};

static bool group_namesakes(struct hot_functions *functions, struct pool *names,
			    struct namesakes *groups)
{
	vector_for_each(function, &functions->list) {
		bool is_gone = function->cost.total + function->base.total == 0;

		if (!function->cost.last_stack || (!is_gone && function->base.total))
			continue;

		uint32_t number = intern_spelling(names, spell_with_file_name, function->frame);
		if (number == POOL_FAILED)
			return false;
		*(is_gone ? &groups[number].gone : &groups[number].added) = function;
		groups[number].count++;
	}
	return true;
}

/* Two versions of a program are often in two directories. */
static bool join_moved_functions(struct hot_functions *functions)
{
	AUTO_FREE struct namesakes *groups = calloc(functions->list.count + 1, sizeof(*groups));
	struct pool names = { 0 };
	bool is_whole = groups && group_namesakes(functions, &names, groups);

	for (uint32_t i = 0; is_whole && i < pool_count(&names); i++) {
		struct hot_function *gone = groups[i].gone;
		struct hot_function *added = groups[i].added;

		if (!gone || !added || groups[i].count > 2)
			continue;
		added->cost.self += gone->cost.self;
		added->cost.total += gone->cost.total;
		added->base = gone->base;
		gone->cost.last_stack = NULL;
	}
	pool_clear(&names);
	return is_whole;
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
				 const struct distinct_stacks *distinct, bool python_only)
{
	AUTO_FREE uint32_t *numbers = calloc(distinct->examples.count + 1, sizeof(*numbers));
	size_t kept = 0;

	*functions = (struct hot_functions){ 0 };
	if (!numbers || !list_functions(functions, distinct, numbers)) {
		vector_free(&functions->list);
		return error_oom();
	}
	vector_for_each(stack, &distinct->stacks)
		count_stack(functions, numbers, stack, python_only);
	if (distinct->is_comparison && !join_moved_functions(functions)) {
		vector_free(&functions->list);
		return error_oom();
	}
	vector_for_each(function, &functions->list) {
		if (function->cost.last_stack)
			functions->list.items[kept++] = *function;
	}
	functions->list.count = kept;
	vector_sort(&functions->list, compare_functions);
	return NULL;
}
