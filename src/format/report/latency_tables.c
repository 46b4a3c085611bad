/* The text of a wall, off-CPU or GIL profile: which lines the time goes to, and why. */

#include <inttypes.h>

#include "format/report/latency.h"
#include "format/report/parts.h"
#include "format/style.h"

#define LINES_SHOWN 8
#define OTHER_ROWS_SHOWN 5
#define PARKED_POINTED_TO 2
#define CALLS_SHOWN 3
#define STACKS_SHOWN 5

/* In percent: of its section for a line, of its line for a call, and of its line's running time for
 * work. */
#define LEAST_LINE_SHARE 1
#define LEAST_CALL_SHARE 5
#define LEAST_WORK_SHARE 20

#define TIME_WIDTH 9
#define SHARE_WIDTH 7
#define WIDEST_SOURCE 64
#define NARROWEST_SOURCE 24

struct page {
	const struct report *report;
	FILE *stream;
	struct latency latency;
	VECTOR(struct distinct_stack) stacks; /* the heaviest of each line that is shown */
};

static double share_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static void print_time(const struct page *page, double ns)
{
	char text[MAX_AMOUNT_TEXT];

	fprintf(page->stream, " %*s", TIME_WIDTH - 1, report_time(text, ns));
}

static int column_width(enum latency_state state)
{
	return MAX((int)strlen(latency_state_names[state]), (int)strlen("100%")) + 1;
}

static void print_titles(const struct page *page, const char *last)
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
				latency_state_names[state]);
	}
	fprintf(page->stream, "  %s\n", last);
}

static void print_sum(const struct page *page, const struct latency_sum *sum, double whole_ns)
{
	if (page->latency.is_of_gil)
		print_time(page, sum->waited_ns);
	print_time(page, sum->ns);
	if (!page->latency.is_of_gil)
		fprintf(page->stream, "%*.1f%%", SHARE_WIDTH - 1, share_of(sum->ns, whole_ns));
	fputc(' ', page->stream);
	for (enum latency_state state = 0; state < LATENCY_STATE_COUNT; state++) {
		double share = share_of(sum->by_state[state], sum->ns);

		if (share > 0.5)
			fprintf(page->stream, "%*.0f%%", column_width(state) - 1, share);
		else if (page->latency.total.by_state[state] > 0)
			fprintf(page->stream, "%*s", column_width(state), "-");
	}
	fputs("  ", page->stream);
}

static const struct frame *frame_of(const struct page *page, const struct latency_row *row)
{
	return &page->report->distinct.examples.items[row->line.frame];
}

/* `taken` is how many columns of the row come before it. */
static void print_line_name(const struct page *page, const struct latency_row *row, int taken)
{
	const struct frame *frame = frame_of(page, row);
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

static void print_calls(const struct page *page, const struct latency_row *row)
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

static void print_thread_name(const struct page *page, const struct latency_row *row)
{
	text_print(page->stream, row->thread);
	fputs(" (", page->stream);
	text_print(page->stream, row->process);
	fprintf(page->stream, ", tid %" PRId64 ")", row->tid);
}

/* Room for it was reserved. */
static void keep_stack(struct page *page, const struct latency_row *row)
{
	const double *ns = next_greatest(&row->stacks, NULL);
	struct distinct_stack stack =
		distinct_stacks_sequence(&page->report->distinct, *(const uint32_t *)table_key(ns));

	if (page->stacks.count == STACKS_SHOWN)
		return;
	vector_for_each(kept, &page->stacks) {
		if (kept->frames == stack.frames)
			return;
	}
	vector_for_each(whole, &page->report->distinct.stacks)
		stack.weight = whole->frames == stack.frames ? whole->weight : stack.weight;
	page->stacks.items[page->stacks.count++] = stack;
}

static bool matters(const struct latency_sum *sum, const struct latency_sum *whole)
{
	return share_of(sum->ns, whole->ns) >= LEAST_LINE_SHARE ||
	       share_of(sum->waited_ns, whole->waited_ns) >= LEAST_LINE_SHARE;
}

static void print_rest(const struct page *page, const latency_rows *rows, size_t shown,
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
	print_sum(page, &rest, whole_ns);
	fprintf(page->stream, "%zu more\n", rows->count - shown);
}

/* Of what print_sum() prints. */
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
		const struct frame *frame = frame_of(page, &rows->items[i]);
		char place[MAX_PLACE_TEXT];

		report_spell_place(place, frame);
		longest = MAX(longest, (int)(strlen(frame->name) + strlen(place) + strlen(" ()")));
	}
	return room - longest < NARROWEST_SOURCE ? 0 : MIN(room - longest, WIDEST_SOURCE);
}

static void print_lines(struct page *page, enum latency_section section, const char *heading,
			size_t limit)
{
	const latency_rows *rows = &page->latency.sections[section].rows;
	const struct latency_sum *whole = &page->latency.sections[section].sum;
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

		widths[i] = row->line.is_own ? report_source(page->report, frame_of(page, row),
							     widest, &sources[i])
					     : 0;
		if (widths[i] && room)
			column = MAX(column, MAX(widths[i], (int)strlen("Source")) + COLUMN_GAP);
	}
	snprintf(titles, sizeof(titles), "%-*.*sLine", column, column, "Source");
	report_print_heading(page->report, heading);
	print_titles(page, titles);
	for (size_t i = 0; i < shown; i++) {
		const struct latency_row *row = &rows->items[i];

		print_sum(page, &row->sum, whole->ns);
		if (column)
			fprintf(page->stream, "%s%*s", widths[i] ? sources[i].bytes : "",
				column - widths[i], "");
		print_line_name(page, row, sum_width(page) + column);
		fputc('\n', page->stream);
		if (widths[i] && !column)
			fprintf(page->stream, "%*s%s\n", TIME_WIDTH + COLUMN_GAP, "",
				sources[i].bytes);
		print_calls(page, row);
		keep_stack(page, row);
	}
	print_rest(page, rows, shown, whole->ns);
}

static void print_parked(struct page *page)
{
	const latency_rows *rows = &page->latency.sections[SECTION_PARKED].rows;
	size_t hidden = page->latency.parked_count;
	double hidden_ns = page->latency.sections[SECTION_PARKED].sum.ns;
	char text[MAX_AMOUNT_TEXT];

	if (!rows->count)
		return;
	report_print_heading(page->report, "Parked for the whole run");
	for (size_t i = 0; i < MIN(rows->count, OTHER_ROWS_SHOWN); i++) {
		const struct latency_row *row = &rows->items[i];

		fputs("  ", page->stream);
		print_thread_name(page, row);
		if (row->thread_count > 1)
			fprintf(page->stream, " and %zu more", row->thread_count - 1);
		fputs(" at ", page->stream);
		print_line_name(page, row, 0);
		fputc('\n', page->stream);
		print_calls(page, row);
		keep_stack(page, row);
		hidden -= row->thread_count;
		hidden_ns -= row->sum.ns;
	}
	if (hidden)
		fprintf(page->stream, "  %zu more thread%s elsewhere, for %s\n", hidden,
			plural(hidden), report_time(text, hidden_ns));
}

/* A pool whose threads all wait in one request is parked too, so that must be on the first screen.
 */
static void point_to_parked(const struct page *page)
{
	const latency_rows *rows = &page->latency.sections[SECTION_PARKED].rows;
	struct fitted_text source;

	for (size_t i = 0; !page->latency.has_only_parked_lines &&
			   i < MIN(rows->count, PARKED_POINTED_TO) && rows->items[i].line.is_own;
	     i++) {
		const struct latency_row *row = &rows->items[i];

		fprintf(page->stream, "%zu thread%s slept throughout in ", row->thread_count,
			plural(row->thread_count));
		print_line_name(page, row, 0);
		if (report_source(page->report, frame_of(page, row), WIDEST_SOURCE, &source))
			fprintf(page->stream, ": %s", source.bytes);
		fputc('\n', page->stream);
	}
}

static void print_threads(const struct page *page, const char *heading)
{
	const struct latency *latency = &page->latency;
	const latency_rows *rows = &latency->sections[SECTION_THREADS].rows;
	double whole_ns = latency->total.ns - latency->sections[SECTION_PARKED].sum.ns;
	size_t shown = MIN(rows->count, OTHER_ROWS_SHOWN);

	if (!rows->count)
		return;
	report_print_heading(page->report, heading);
	print_titles(page, "Thread");
	for (size_t i = 0; i < shown; i++) {
		print_sum(page, &rows->items[i].sum, whole_ns);
		print_thread_name(page, &rows->items[i]);
		fputc('\n', page->stream);
	}
	print_rest(page, rows, shown, whole_ns);
}

static void print_header(const struct page *page)
{
	const struct latency *latency = &page->latency;
	const struct report *report = page->report;
	char text[MAX_AMOUNT_TEXT];

	report_print_title(report);
	report_print_amount(report, report->total);
	if (report->profile->duration_ns > 0)
		fprintf(page->stream, " in %s",
			report_time(text, (double)report->profile->duration_ns));
	if (latency->is_of_gil)
		fprintf(page->stream, "; it was held for %s", report_time(text, latency->total.ns));
	fprintf(page->stream, ", %s %zu thread%s", latency->is_of_gil ? "by" : "over",
		latency->thread_count, plural(latency->thread_count));
	if (latency->parked_count)
		fprintf(page->stream, " (%zu parked)", latency->parked_count);
	fputc('\n', page->stream);
	vector_for_each(comment, &report->profile->comments) {
		const char *line = profile_string(report->profile, *comment);

		if (latency->is_of_gil && starts_with(line, GIL_WAITER_COMMENT))
			continue;
		text_print(page->stream, line);
		fputc('\n', page->stream);
	}
}

static void print_waiters(const struct page *page)
{
	const struct profile *profile = page->report->profile;
	bool is_first = true;

	vector_for_each(comment, &profile->comments) {
		const char *text = profile_string(profile, *comment);

		if (!starts_with(text, GIL_WAITER_COMMENT))
			continue;
		if (is_first)
			report_print_heading(page->report, "Threads that waited");
		is_first = false;
		fputs("  ", page->stream);
		text_print(page->stream, text + strlen(GIL_WAITER_COMMENT));
		fputc('\n', page->stream);
	}
}

static bool add_stacks(const struct page *page, const struct latency_row *row,
		       struct own_costs *costs, weight_t *total)
{
	table_for_each(double, weight, &row->stacks) {
		struct distinct_stack stack = distinct_stacks_sequence(
			&page->report->distinct, *(const uint32_t *)table_key(weight));

		stack.weight = (weight_t)*weight;
		*total += stack.weight;
		if (!own_costs_add(costs, &stack))
			return false;
	}
	return true;
}

/* These tables divide the time of the first one, since all else may be waiting for work. */
static struct error *print_own_totals(const struct page *page)
{
	const latency_rows *rows = &page->latency.sections[SECTION_OWN_LINES].rows;
	struct report part = *page->report;
	struct own_costs costs;
	bool is_whole = true;

	if (!part.is_of_managed)
		return NULL;
	part.total = 0;
	own_costs_init(&costs, &part.distinct, part.options->own);
	vector_for_each(row, rows)
		is_whole = is_whole && add_stacks(page, row, &costs, &part.total);

	struct error *error = is_whole ? report_print_own_totals(&part, &costs) : error_oom();
	own_costs_clear(&costs);
	return error;
}

static struct error *print_page(struct page *page)
{
	const struct latency *latency = &page->latency;
	bool has_own = latency->sections[SECTION_OWN_LINES].rows.count;
	struct report with_stacks = *page->report;

	if (!vector_reserve(&page->stacks, STACKS_SHOWN))
		return error_oom();
	print_header(page);
	point_to_parked(page);
	if (latency->is_of_gil) {
		print_lines(page, SECTION_OWN_LINES,
			    "Lines that held the GIL, and how long others waited meanwhile",
			    LINES_SHOWN);
		TRY(print_own_totals(page));
		TRY(report_print_groups(page->report));
		print_threads(page, "Threads that held it");
		print_waiters(page);
	} else {
		print_lines(page, SECTION_OWN_LINES, "Time under the program's own lines",
			    LINES_SHOWN);
		TRY(print_own_totals(page));
		print_lines(page, SECTION_OTHER_LINES,
			    has_own ? "Time outside them (a server's wait for work is here)"
				    : "Time by line",
			    has_own ? OTHER_ROWS_SHOWN : LINES_SHOWN);
		print_parked(page);
		TRY(report_print_groups(page->report));
		print_threads(page, "Threads, the least asleep first");
	}

	with_stacks.distinct.stacks.items = page->stacks.items;
	with_stacks.distinct.stacks.count = page->stacks.count;
	report_print_stacks_heading(&with_stacks, "The heaviest stack of each of the first lines");
	for (size_t rank = 0; rank < page->stacks.count; rank++)
		TRY(report_print_stack(&with_stacks, rank));
	return NULL;
}

struct error *report_print_latency(const struct report *report)
{
	struct page page = { .report = report, .stream = report->stream };
	struct error *error = latency_init(&page.latency, report->profile, &report->distinct,
					   report->options->own)
				      ?: print_page(&page);

	latency_clear(&page.latency);
	vector_free(&page.stacks);
	return error;
}
