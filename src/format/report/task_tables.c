#include "format/report/task_tables.h"

#include "shape/task_waits.h"

#define MINOR_ROWS_SHOWN 3

/* The poll must be this much of its own thread's time, and of that of all which are not parked. */
#define POLL_SHARE_OF_THREAD 0.5
#define POLL_SHARE_OF_ALL 0.1

static void print_header(const struct page *page)
{
	const struct latency *latency = &page->latency;
	double duration = (double)page->report->profile->duration_ns;
	double waits = latency_whole_of(latency, SECTION_OWN_LINES);
	char text[MAX_AMOUNT_TEXT];

	report_print_title(page->report);
	report_print_amount(page->report, page->report->total);
	if (duration > 0)
		fprintf(page->stream, ", or %.1f at a time", latency->total.ns / duration);
	fprintf(page->stream, "; %s of it in waits that came and went\n", report_time(text, waits));
}

struct error *task_tables_print(struct page *page)
{
	print_header(page);
	page_print_lines(page, SECTION_OWN_LINES, "Tasks' waits under the program's own lines",
			 LINES_SHOWN);
	page_print_lines(page, SECTION_OTHER_LINES, "Tasks' waits outside them", OTHER_ROWS_SHOWN);
	page_print_lines(page, SECTION_NEVER_WOKEN,
			 "Tasks that were never seen to wake, and may be stuck", OTHER_ROWS_SHOWN);

	/* The stacks of the rest would only take room, unless there are no others. */
	size_t stack_count = page->stack_count;
	page_print_lines(page, SECTION_PARENTS,
			 "Tasks that waited for other tasks, whose own waits are counted apart",
			 MINOR_ROWS_SHOWN);
	page_print_lines(page, SECTION_IDLE,
			 "Idle tasks: in one place throughout, for a timer, a queue or an event",
			 stack_count ? MINOR_ROWS_SHOWN : LINES_SHOWN);
	page->stack_count = stack_count ?: page->stack_count;
	return report_print_groups(page->report);
}

struct error *task_tables_print_stacks(const struct page *page)
{
	return page_print_stacks(page, "The heaviest stack of each of the tasks' first lines");
}

static bool were_tasks_sampled(const struct profile *profile)
{
	vector_for_each(comment, &profile->comments) {
		if (equals(profile_string(profile, *comment), TASKS_COMMENT))
			return true;
	}
	return false;
}

/* False without memory. */
static bool sum_polls(const struct page *page, const struct latency_row *thread,
		      struct ranked_stack *ranked, double *ns)
{
	const struct distinct_stacks *distinct = &page->report->distinct;

	table_for_each(double, slept, &thread->stacks) {
		struct distinct_stack stack =
			distinct_stacks_sequence(distinct, *(const uint32_t *)table_key(slept));

		if (!rank_distinct_stack(distinct, &stack, ranked))
			return false;
		*ns += stack_is_in_event_loop(ranked) ? *slept : 0;
	}
	return true;
}

struct error *task_tables_print_hint(const struct page *page)
{
	const struct latency *latency = &page->latency;
	struct ranked_stack ranked = { 0 };
	double all_polls = 0;
	bool is_whole = true;

	if (latency->is_of_gil || were_tasks_sampled(page->report->profile))
		return NULL;
	table_for_each(struct latency_row, thread, &latency->threads) {
		double polls = 0;

		is_whole = is_whole && sum_polls(page, thread, &ranked, &polls);
		all_polls += polls >= POLL_SHARE_OF_THREAD * thread->sum.ns ? polls : 0;
	}
	ranked_stack_clear(&ranked);
	if (all_polls >
	    POLL_SHARE_OF_ALL * (latency->total.ns - latency->sections[SECTION_PARKED].sum.ns))
		fputs("An event loop mostly waited in its poll. To see what its tasks waited for, "
		      "use record --tasks.\n",
		      page->stream);
	return is_whole ? NULL : error_oom();
}
