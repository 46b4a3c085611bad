/* The part of the text that shows whole stacks. */

#include "format/report/parts.h"
#include "format/style.h"
#include "format/traceback.h"

#define MAX_HEADING_TEXT 100
/* A stack that shares this many outer frames with an earlier one repeats only the last few. */
#define LONG_SHARED_DEPTH 20
#define SHARED_FRAMES_SHOWN 3

/* Refers to an earlier stack for a long run of outer frames, and returns how many that covers. */
static size_t print_shared_frames(const struct report *report, size_t rank)
{
	const struct distinct_stack *stacks = report->distinct.stacks.items;
	const struct stack_layout *layout = &report->options->layout;
	size_t longest = 0;
	size_t earlier = 0;

	for (size_t i = 0; i < rank; i++) {
		size_t depth = distinct_stacks_shared_depth(&stacks[i], &stacks[rank]);

		if (depth > longest) {
			longest = depth;
			earlier = i;
		}
	}
	/* The other layouts number or turn the frames, so they need them all. */
	if (longest < LONG_SHARED_DEPTH || layout->reverse || layout->style != STACK_STYLE_DEFAULT)
		return 0;
	longest -= SHARED_FRAMES_SHOWN;
	fprintf(report->stream, "  [First %zu frames as in stack %zu]\n", longest, earlier + 1);
	return longest;
}

struct error *report_print_stack(const struct report *report, size_t rank)
{
	const struct distinct_stack *stack = &report->distinct.stacks.items[rank];
	const struct traceback_options options = { .layout = report->options->layout,
						   .color = report->color,
						   .fold_cycles = true,
						   .shorten_paths = true };
	AUTO_FREE struct frame *frames = calloc(stack->depth, sizeof(*frames));
	FILE *stream = report->stream;

	if (!frames)
		return error_oom();
	for (size_t i = 0; i < stack->depth; i++)
		frames[i] = report->distinct.examples.items[stack->frames[i]];

	fputc('\n', stream);
	style_set(stream, report->color, STYLE_BOLD);
	fprintf(stream, "Stack %zu: %.1f%%", rank + 1, percent(stack->weight, report->total));
	style_set(stream, report->color, STYLE_PLAIN);
	fputs(" (", stream);
	report_print_amount(report, stack->weight);
	fputs(")\n", stream);

	size_t skipped = print_shared_frames(report, rank);
	traceback_print(stream, frames + skipped, stack->depth - skipped, &options);
	return NULL;
}

void report_print_stacks_heading(const struct report *report, const char *title)
{
	char heading[MAX_HEADING_TEXT];

	snprintf(heading, sizeof(heading), "%s (most recent call %s)", title,
		 report->options->layout.reverse ? "first" : "last");
	report_print_heading(report, heading);
}
