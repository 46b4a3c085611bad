#include "format/report/latency_page.h"

#include "format/style.h"

#define CALLS_SHOWN 3

/* In percent: of its section for a line, of its line for a call, and of its line's running time for
 * work. */
#define LEAST_LINE_SHARE 1
#define LEAST_CALL_SHARE 5
#define LEAST_WORK_SHARE 20

#define TIME_WIDTH 9
#define SHARE_WIDTH 7
#define TASKS_WIDTH 9
#define NARROWEST_SOURCE 24

static double share_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static void print_time(const struct page *page, double ns)
{
	char text[MAX_AMOUNT_TEXT];

	fprintf(page->stream, " %*s", TIME_WIDTH - 1, report_time(text, ns));
}

/* Tasks have one state, so its column says how many were there at a time, on average. */
static void print_task_count(const struct page *page, double ns)
{
	double count = ns / (double)MAX(page->report->profile->duration_ns, 1);

	fprintf(page->stream, "%*.*f", TASKS_WIDTH, count < 100 ? 1 + (count < 0.95) : 0, count);
}

static int column_width(enum latency_state state)
{
	if (state == LATENCY_AWAITING)
		return TASKS_WIDTH;
	return MAX((int)strlen(latency_state_names[state]), (int)strlen("100%")) + 1;
}

void page_print_titles(const struct page *page, const char *last)
{
	const struct latency *latency = &page->latency;

	if (latency->is_of_gil)
		fprintf(page->stream, "%*s%*s", TIME_WIDTH, "Waited", TIME_WIDTH, "Held");
	else
		fprintf(page->stream, "%*s%*s", TIME_WIDTH, "Time", SHARE_WIDTH, "Share");
	fputc(' ', page->stream);
	for (enum latency_state state = 0; state < LATENCY_STATE_COUNT; state++) {
		if (latency->total.by_state[state] > 0)
			fprintf(page->stream, "%*s", column_width(state),
				state == LATENCY_AWAITING ? "Tasks" : latency_state_names[state]);
	}
	fprintf(page->stream, "  %s\n", last);
}

void page_print_sum(const struct page *page, const struct latency_sum *sum, double whole_ns)
{
	if (page->latency.is_of_gil)
		print_time(page, sum->waited_ns);
	print_time(page, sum->ns);
	if (!page->latency.is_of_gil)
		fprintf(page->stream, "%*.1f%%", SHARE_WIDTH - 1, share_of(sum->ns, whole_ns));
	fputc(' ', page->stream);
	for (enum latency_state state = 0; state < LATENCY_STATE_COUNT; state++) {
		double share = share_of(sum->by_state[state], sum->ns);

		if (state == LATENCY_AWAITING && page->latency.is_of_tasks)
			print_task_count(page, sum->ns);
		else if (share > 0.5)
			fprintf(page->stream, "%*.0f%%", column_width(state) - 1, share);
		else if (page->latency.total.by_state[state] > 0)
			fprintf(page->stream, "%*s", column_width(state), "-");
	}
	fputs("  ", page->stream);
}

const struct frame *page_frame_of(const struct page *page, const struct latency_row *row)
{
	return &page->report->distinct.examples.items[row->line.frame];
}

void page_print_line_name(const struct page *page, const struct latency_row *row, int taken)
{
	const struct frame *frame = page_frame_of(page, row);
	char place[MAX_PLACE_TEXT];

	report_spell_place(place, frame);
	report_print_in_row(page->report, style_of_kind(frame->kind), frame->name,
			    taken + (int)(strlen(place) + strlen(" ()")), true);
	if (!*place)
		return;
	fputs(" (", page->stream);
	report_print_in_row(page->report, STYLE_PLAIN, place,
			    taken + (int)(MIN(strlen(frame->name), NARROWEST_CUT) + strlen(" ()")),
			    true);
	fputc(')', page->stream);
}

void page_print_calls(const struct page *page, const struct latency_row *row)
{
	const double *ns = NULL;
	char text[MAX_AMOUNT_TEXT];

	for (int shown = 0; shown < CALLS_SHOWN && (ns = next_greatest(&row->calls, ns));) {
		const struct latency_call *call = table_key(ns);
		double share = share_of(*ns, row->sum.ns);

		if (share < LEAST_CALL_SHARE)
			return;
		if (call->state == LATENCY_RUNNING &&
		    share_of(*ns, row->sum.by_state[LATENCY_RUNNING]) < LEAST_WORK_SHARE)
			continue;

		int taken = fprintf(page->stream, "%*s%s %s in ", TIME_WIDTH + 2, "",
				    report_time(text, *ns), latency_state_names[call->state]);
		report_print_in_row(page->report, style_of_kind(FRAME_NATIVE), call->text, taken,
				    false);
		fputc('\n', page->stream);
		shown++;
	}
}

void page_keep_stack(struct page *page, const struct latency_row *row)
{
	const double *ns = next_greatest(&row->stacks, NULL);
	struct distinct_stack stack =
		distinct_stacks_sequence(&page->report->distinct, *(const uint32_t *)table_key(ns));

	if (page->stack_count == PAGE_STACKS)
		return;
	for (size_t i = 0; i < page->stack_count; i++) {
		if (page->stacks[i].frames == stack.frames)
			return;
	}
	vector_for_each(whole, &page->report->distinct.stacks)
		stack.weight = whole->frames == stack.frames ? whole->weight : stack.weight;
	page->stacks[page->stack_count++] = stack;
}

static bool matters(const struct latency_sum *sum, const struct latency_sum *whole)
{
	return share_of(sum->ns, whole->ns) >= LEAST_LINE_SHARE ||
	       share_of(sum->waited_ns, whole->waited_ns) >= LEAST_LINE_SHARE;
}

void page_print_rest(const struct page *page, const latency_rows *rows, size_t shown,
		     double whole_ns)
{
	struct latency_sum rest = { 0 };

	if (shown == rows->count)
		return;
	for (size_t i = shown; i < rows->count; i++) {
		rest.ns += rows->items[i].sum.ns;
		rest.waited_ns += rows->items[i].sum.waited_ns;
		for (enum latency_state state = 0; state < LATENCY_STATE_COUNT; state++)
			rest.by_state[state] += rows->items[i].sum.by_state[state];
	}
	page_print_sum(page, &rest, whole_ns);
	fprintf(page->stream, "%zu more\n", rows->count - shown);
}

/* Of what page_print_sum() prints. */
static int sum_width(const struct page *page)
{
	int width = TIME_WIDTH + (page->latency.is_of_gil ? TIME_WIDTH : SHARE_WIDTH) + 1;

	for (enum latency_state state = 0; state < LATENCY_STATE_COUNT; state++)
		width += page->latency.total.by_state[state] > 0 ? column_width(state) : 0;
	return width + COLUMN_GAP;
}

/* How wide a source line may be. 0 if the terminal has no room beside the figures and names. */
static int room_for_source(const struct page *page, const latency_rows *rows, size_t shown)
{
	int room = page->report->options->columns - sum_width(page) - COLUMN_GAP;
	int longest = 0;

	if (!page->report->options->columns)
		return WIDEST_SOURCE;
	for (size_t i = 0; i < shown; i++) {
		const struct frame *frame = page_frame_of(page, &rows->items[i]);
		char place[MAX_PLACE_TEXT];

		report_spell_place(place, frame);
		longest = MAX(longest, (int)(strlen(frame->name) + strlen(place) + strlen(" ()")));
	}
	return room - longest < NARROWEST_SOURCE ? 0 : MIN(room - longest, WIDEST_SOURCE);
}

void page_print_lines(struct page *page, enum latency_section section, const char *heading,
		      size_t limit)
{
	const latency_rows *rows = &page->latency.sections[section].rows;
	const struct latency_sum *whole = &page->latency.sections[section].sum;
	double whole_ns = latency_whole_of(&page->latency, section);
	struct fitted_text sources[LINES_SHOWN];
	char titles[WIDEST_SOURCE + sizeof("  Line")];
	int widths[LINES_SHOWN];
	int column = 0;
	size_t shown = 0;

	if (!rows->count)
		return;
	while (shown < MIN(rows->count, limit) &&
	       (!shown || matters(&rows->items[shown].sum, whole)))
		shown++;

	int room = room_for_source(page, rows, shown);
	int room_below =
		MAX(page->report->options->columns - TIME_WIDTH - COLUMN_GAP, NARROWEST_CUT);
	int widest = room ?: MIN(room_below, WIDEST_SOURCE);
	for (size_t i = 0; i < shown; i++) {
		const struct latency_row *row = &rows->items[i];

		widths[i] = row->line.is_own ? report_source(page->report, page_frame_of(page, row),
							     widest, &sources[i])
					     : 0;
		if (widths[i] && room)
			column = MAX(column, MAX(widths[i], (int)strlen("Source")) + COLUMN_GAP);
	}
	snprintf(titles, sizeof(titles), "%-*.*sLine", column, column, "Source");
	report_print_heading(page->report, heading);
	page_print_titles(page, titles);
	for (size_t i = 0; i < shown; i++) {
		const struct latency_row *row = &rows->items[i];

		page_print_sum(page, &row->sum, whole_ns);
		if (column)
			fprintf(page->stream, "%s%*s", widths[i] ? sources[i].bytes : "",
				column - widths[i], "");
		page_print_line_name(page, row, sum_width(page) + column);
		fputc('\n', page->stream);
		if (widths[i] && !column)
			fprintf(page->stream, "%*s%s\n", TIME_WIDTH + COLUMN_GAP, "",
				sources[i].bytes);
		page_print_calls(page, row);
		page_keep_stack(page, row);
	}
	page_print_rest(page, rows, shown, whole_ns);
}

struct error *page_print_stacks(const struct page *page, const char *title)
{
	struct distinct_stack stacks[PAGE_STACKS];
	struct report part = *page->report;

	part.distinct.stacks.items = memcpy(stacks, page->stacks, sizeof(stacks));
	part.distinct.stacks.count = page->stack_count;
	report_print_stacks_heading(&part, title);
	for (size_t rank = 0; rank < page->stack_count; rank++)
		TRY(report_print_stack(&part, rank));
	return NULL;
}
