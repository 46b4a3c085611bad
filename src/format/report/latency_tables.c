/* The text of a wall, off-CPU or GIL profile: which lines the time goes to, and why. */

#include <inttypes.h>

#include "format/report/request_table.h"
#include "format/report/task_tables.h"
#include "format/style.h"

#define PARKED_POINTED_TO 2

static void print_thread_name(const struct page *page, const struct latency_row *row)
{
	text_print(page->stream, row->thread);
	fputs(" (", page->stream);
	text_print(page->stream, row->process);
	fprintf(page->stream, ", tid %" PRId64 ")", row->tid);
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
		page_print_line_name(page, row, 0);
		fputc('\n', page->stream);
		page_print_calls(page, row);
		page_keep_stack(page, row);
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
		page_print_line_name(page, row, 0);
		if (report_source(page->report, page_frame_of(page, row), WIDEST_SOURCE, &source))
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
	page_print_titles(page, "Thread");
	for (size_t i = 0; i < shown; i++) {
		page_print_sum(page, &rows->items[i].sum, whole_ns);
		print_thread_name(page, &rows->items[i]);
		fputc('\n', page->stream);
	}
	page_print_rest(page, rows, shown, whole_ns);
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

		if ((latency->is_of_gil && starts_with(line, GIL_WAITER_COMMENT)) ||
		    equals(line, TASKS_COMMENT))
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

static struct error *print_page(struct page *page, struct page *tasks)
{
	const struct latency *latency = &page->latency;
	bool has_own = latency->sections[SECTION_OWN_LINES].rows.count;

	print_header(page);
	if (tasks) {
		TRY(report_print_requests(page->report, tasks->report));
		TRY(task_tables_print(tasks));
		report_print_heading(page->report, "The rest is the time of threads.");
	} else {
		TRY(task_tables_print_hint(page));
	}
	point_to_parked(page);
	if (!tasks)
		TRY(report_print_requests(page->report, NULL));
	if (latency->is_of_gil) {
		page_print_lines(page, SECTION_OWN_LINES,
				 "Lines that held the GIL, and how long others waited meanwhile",
				 LINES_SHOWN);
		TRY(print_own_totals(page));
		TRY(report_print_groups(page->report));
		print_threads(page, "Threads that held it");
		print_waiters(page);
	} else {
		page_print_lines(page, SECTION_OWN_LINES, "Time under the program's own lines",
				 LINES_SHOWN);
		/* Without own lines that part only suggests --own, which the tasks may disprove. */
		if (has_own || !tasks || !tasks->latency.sections[SECTION_OWN_LINES].rows.count)
			TRY(print_own_totals(page));
		page_print_lines(page, SECTION_OTHER_LINES,
				 has_own ? "Time outside them (a server's wait for work is here)"
					 : "Time by line",
				 has_own ? OTHER_ROWS_SHOWN : LINES_SHOWN);
		print_parked(page);
		TRY(report_print_groups(page->report));
		print_threads(page, "Threads, the least asleep first");
	}
	TRY(page_print_stacks(page, "The heaviest stack of each of the first lines"));
	return tasks ? task_tables_print_stacks(tasks) : NULL;
}

static struct error *open_page(struct page *page, const struct report *report)
{
	*page = (struct page){ .report = report, .stream = report->stream };
	return latency_init(&page->latency, report->profile, &report->distinct,
			    report->options->own);
}

struct error *report_print_latency(const struct report *threads, const struct report *tasks)
{
	struct page page = { 0 };
	struct page task_page = { 0 };
	struct error *error = tasks ? open_page(&task_page, tasks) : NULL;

	if (threads)
		error = error ?: open_page(&page, threads) ?: print_page(&page, tasks ? &task_page : NULL);
	else
		error = error ?: report_print_requests(NULL, tasks) ?: task_tables_print(&task_page) ?: task_tables_print_stacks(&task_page);
	latency_clear(&page.latency);
	latency_clear(&task_page.latency);
	return error;
}
