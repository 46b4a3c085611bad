/* The part of the text that shows whole stacks. */

#include "format/report/parts.h"
#include "format/style.h"
#include "format/traceback.h"
#include "shape/own_view.h"

/* A stack that shares this many outer frames with an earlier one repeats only the last few. */
#define LONG_SHARED_DEPTH 20
#define SHARED_FRAMES_SHOWN 3

/* The other layouts number or turn the frames, so they need them all. */
static bool may_shorten(const struct report *report)
{
	const struct stack_layout *layout = &report->options->layout;

	return !layout->reverse && layout->style == STACK_STYLE_DEFAULT;
}

/* The frames of a stack as they are printed. */
static bool list_frames(const struct report *report, size_t rank, struct pool *names,
			frame_list *frames)
{
	const struct distinct_stack *stack = &report->distinct.stacks.items[rank];

	frames->count = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		if (!vector_push(frames, report->distinct.examples.items[stack->frames[i]]))
			return false;
	}
	return !may_shorten(report) || fold_stack(frames->items, &frames->count, names);
}

static size_t shared_depth(const frame_list *left, const frame_list *right)
{
	size_t depth = 0;

	while (depth < MIN(left->count, right->count) &&
	       traceback_frames_look_alike(&left->items[depth], &right->items[depth]))
		depth++;
	return depth;
}

/* Refers to an earlier stack for a long run of outer frames, and sets how many that covers. */
static bool print_shared_frames(const struct report *report, size_t rank, const frame_list *frames,
				struct pool *names, size_t *covered)
{
	frame_list other = { 0 };
	size_t longest = 0;
	size_t earlier = 0;
	bool is_whole = true;

	for (size_t i = 0; is_whole && may_shorten(report) && i < rank; i++) {
		is_whole = list_frames(report, i, names, &other);
		if (is_whole && shared_depth(&other, frames) > longest) {
			longest = shared_depth(&other, frames);
			earlier = i;
		}
	}
	vector_free(&other);
	*covered = longest < LONG_SHARED_DEPTH ? 0 : longest - SHARED_FRAMES_SHOWN;
	if (*covered)
		fprintf(report->stream, "  [First %zu frames as in stack %zu]\n", *covered,
			earlier + 1);
	return is_whole;
}

struct error *report_print_stack(const struct report *report, size_t rank)
{
	const struct distinct_stack *stack = &report->distinct.stacks.items[rank];
	const struct traceback_options options = { .layout = report->options->layout,
						   .color = report->color,
						   .fold_cycles = true,
						   .shorten_paths = true };
	FILE *stream = report->stream;
	frame_list frames = { 0 };
	struct pool names = { 0 };
	size_t skipped = 0;

	fputc('\n', stream);
	style_set(stream, report->color, STYLE_BOLD);
	fprintf(stream, "Stack %zu: %.1f%%", rank + 1, percent(stack->weight, report->total));
	style_set(stream, report->color, STYLE_PLAIN);
	fputs(" (", stream);
	report_print_amount(report, stack->weight);
	fputs(")\n", stream);

	bool is_whole = list_frames(report, rank, &names, &frames) &&
			print_shared_frames(report, rank, &frames, &names, &skipped);
	if (is_whole)
		traceback_print(stream, frames.items + skipped, frames.count - skipped, &options);
	vector_free(&frames);
	pool_clear(&names);
	return is_whole ? NULL : error_oom();
}

void report_print_stacks_heading(const struct report *report, const char *title)
{
	char heading[MAX_HEADING_TEXT];

	snprintf(heading, sizeof(heading), "%s (most recent call %s)", title,
		 report->options->layout.reverse ? "first" : "last");
	report_print_heading(report, heading);
}
