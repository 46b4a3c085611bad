#include "format/dump/own_waits.h"

#include "format/report/parts.h"
#include "format/style.h"

#define LINES_SHOWN 10
#define WIDEST_PLACE 60
#define WIDEST_SOURCE 100

struct own_wait {
	const struct process_snapshot *process;
	const struct frame *frame;
	size_t count;
};

typedef VECTOR(struct own_wait) own_waits;

/* Sets `own` to the innermost own frame, or to NULL. */
static bool find_own_frame(struct ranked_stack *stack, const struct dump_item *item,
			   const struct frame **own)
{
	*own = NULL;
	if (!ranked_stack_fill(stack, item->frames, item->frame_count))
		return false;
	for (size_t i = 0; i < item->frame_count; i++) {
		if (ranked_stack_is_own(stack, i))
			*own = &item->frames[i];
	}
	return true;
}

static int by_line(const void *left, const void *right)
{
	const struct frame *first = ((const struct own_wait *)left)->frame;
	const struct frame *second = ((const struct own_wait *)right)->frame;

	return strcmp(first->file, second->file)
		       ?: (first->line > second->line) - (first->line < second->line);
}

static int by_count(const void *left, const void *right)
{
	size_t first = ((const struct own_wait *)left)->count;
	size_t second = ((const struct own_wait *)right)->count;

	return first == second ? by_line(left, right) : first < second ? 1 : -1;
}

static void sum_by_line(own_waits *waits)
{
	size_t count = 0;

	vector_sort(waits, by_line);
	vector_for_each(wait, waits) {
		if (count && !by_line(wait, &waits->items[count - 1]))
			waits->items[count - 1].count += wait->count;
		else
			waits->items[count++] = *wait;
	}
	waits->count = count;
	vector_sort(waits, by_count);
}

void dump_print_function_and_source(FILE *stream, const struct process_snapshot *process,
				    const struct frame *frame, const struct dump_options *options)
{
	const char *line = options->source_line
				   ? options->source_line(options->context, process, frame)
				   : NULL;
	char source[MAX_FITTED_BYTES];
	struct fitted_text text;

	text_print(stream, frame->name);
	if (line) {
		report_strip_source(source, line);
		text_fit(&text, source, WIDEST_SOURCE, false);
		fprintf(stream, ": %s", text.bytes);
	}
	fputc('\n', stream);
}

static void print_wait(FILE *stream, const struct own_wait *wait, int width,
		       const struct dump_options *options)
{
	char place[MAX_PLACE_TEXT];
	struct fitted_text text;

	report_spell_place(place, wait->frame);
	width -= text_fit(&text, place, width, true);
	fprintf(stream, "%7zu  ", wait->count);
	style_print(stream, options->color, style_of_kind(FRAME_PYTHON), text.bytes);
	fprintf(stream, "%*s  in ", width, "");
	dump_print_function_and_source(stream, wait->process, wait->frame, options);
}

static void print_waits(FILE *stream, const own_waits *waits, const struct dump_options *options)
{
	size_t shown = MIN(waits->count, LINES_SHOWN);
	char place[MAX_PLACE_TEXT];
	int width = 0;

	for (size_t i = 0; i < shown; i++) {
		report_spell_place(place, waits->items[i].frame);
		report_widen(&width, place, WIDEST_PLACE);
	}
	fputc('\n', stream);
	style_print(stream, options->color, STYLE_BOLD,
		    "Tasks that wait in the program's own code, by line");
	fputc('\n', stream);
	for (size_t i = 0; i < shown; i++)
		print_wait(stream, &waits->items[i], width, options);
	if (shown < waits->count)
		fprintf(stream, "%7s  and at %zu more line%s\n", "", waits->count - shown,
			plural(waits->count - shown));
}

struct error *dump_lead_with_own_waits(FILE *stream, dump_groups *tasks,
				       const struct dump_options *options)
{
	struct ranked_stack stack = { .own = options->own };
	own_waits waits = { 0 };
	dump_groups others = { 0 };
	bool has_room =
		vector_reserve(&waits, tasks->count) && vector_reserve(&others, tasks->count);

	if (has_room) {
		vector_for_each(group, tasks) {
			const struct frame *own;

			has_room &= find_own_frame(&stack, group->items, &own);
			if (own) {
				waits.items[waits.count] = (struct own_wait){ group->items->process,
									      own, group->count };
				tasks->items[waits.count++] = *group;
			} else {
				others.items[others.count++] = *group;
			}
		}
		for (size_t i = 0; i < others.count; i++)
			tasks->items[waits.count + i] = others.items[i];
	}
	sum_by_line(&waits);
	if (waits.count)
		print_waits(stream, &waits, options);
	ranked_stack_clear(&stack);
	vector_free(&waits);
	vector_free(&others);
	return has_room ? NULL : error_oom();
}
