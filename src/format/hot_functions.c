#include "format/hot_functions.h"

#include <inttypes.h>

static void spell_function(FILE *stream, const struct frame *frame)
{
	fprintf(stream, "%d%s%c", (int)frame->kind, frame->name, '\0');
	/* A native function's lines can come from many files. */
	if (frame->kind == FRAME_NATIVE && frame->module)
		fputs(frame->module->path, stream);
	else
		fprintf(stream, "%s:%" PRIu32, frame->file, frame->start_line);
}

/* Lists the functions, and fills `numbers` with the place of each spelling's function. */
static bool list_functions(struct hot_functions *functions, const struct merged *merged,
			   uint32_t *numbers)
{
	struct pool identities = { 0 };
	bool is_whole = true;

	for (size_t i = 0; is_whole && i < merged->examples.count; i++) {
		struct hot_function function = { .frame = &merged->examples.items[i] };

		numbers[i] = intern_spelling(&identities, spell_function, function.frame);
		is_whole = numbers[i] != POOL_FAILED && (numbers[i] < functions->list.count ||
							 vector_push(&functions->list, function));
	}
	pool_clear(&identities);
	return is_whole;
}

static void count_stack(struct hot_functions *functions, const uint32_t *numbers,
			const struct merged_stack *stack, bool python_only)
{
	struct hot_function *innermost = NULL;

	for (size_t i = 0; i < stack->depth; i++) {
		struct hot_function *function = &functions->list.items[numbers[stack->frames[i]]];

		if (python_only && function->frame->kind != FRAME_PYTHON)
			continue;
		if (function->last_counted != stack)
			function->total += stack->weight;
		function->last_counted = stack;
		innermost = function;
	}
	if (innermost)
		innermost->self += stack->weight;
}

static int compare_functions(const void *left_function, const void *right_function)
{
	const struct hot_function *left = left_function;
	const struct hot_function *right = right_function;

	if (left->self != right->self)
		return left->self > right->self ? -1 : 1;
	if (left->total != right->total)
		return left->total > right->total ? -1 : 1;
	/* Of equals, the one seen first is usually the nearest to the work. */
	return (left->frame > right->frame) - (left->frame < right->frame);
}

struct error *hot_functions_rank(struct hot_functions *functions, const struct merged *merged,
				 bool python_only)
{
	AUTO_FREE uint32_t *numbers = calloc(merged->examples.count + 1, sizeof(*numbers));
	size_t kept = 0;

	*functions = (struct hot_functions){ 0 };
	if (!numbers || !list_functions(functions, merged, numbers)) {
		vector_free(&functions->list);
		return error_oom();
	}
	vector_for_each(stack, &merged->stacks)
		count_stack(functions, numbers, stack, python_only);
	vector_for_each(function, &functions->list) {
		if (function->last_counted)
			functions->list.items[kept++] = *function;
	}
	functions->list.count = kept;
	vector_sort(&functions->list, compare_functions);
	return NULL;
}
