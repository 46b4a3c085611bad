/* The text of a comparison: which functions got slower, and which faster. */

#include <math.h>

#include "format/report/changes.h"
#include "format/report/request_table.h"

/* After the first few rows, a change of less than this is taken for sampling noise. */
#define ROWS_ALWAYS_SHOWN 5
#define NOISE_PERCENT 0.5

struct table_kind {
	bool managed_only;
	size_t limit;
	const char *subject;
};

static double self_change(const struct report *report, const struct hot_function *function)
{
	return report_change(report, function->cost.self, function->base.self);
}

/* Greatest change first, in either direction. */
static int compare_changes(const void *left_function, const void *right_function, void *report)
{
	const struct hot_function *left = left_function;
	const struct hot_function *right = right_function;
	double difference = fabs(self_change(report, right)) - fabs(self_change(report, left));

	if (difference != 0)
		return difference > 0 ? 1 : -1;
	return (left->frame > right->frame) - (left->frame < right->frame);
}

static void print_table(const struct report *report, const struct hot_function *functions,
			size_t count, size_t limit)
{
	size_t shown = MIN(count, limit);
	double whole = report->options->by_share ? 100 : (double)report->base_total;
	struct hot_function rest = { 0 };

	while (shown > ROWS_ALWAYS_SHOWN &&
	       100 * fabs(self_change(report, &functions[shown - 1])) < NOISE_PERCENT * whole)
		shown--;
	report_print_change_titles(report, "Self");
	fprintf(report->stream, " %*s", CHANGE_WIDTH, "Total");

	int name_width = report_print_name_titles(report, functions, shown);
	for (const struct hot_function *row = functions; row < functions + shown; row++) {
		report_print_change_and_sides(report, row->cost.self, row->base.self);
		report_print_change(report, row->cost.total, row->base.total);
		report_print_name(report, row->frame, name_width);
	}
	if (shown == count)
		return;
	for (size_t i = shown; i < count; i++) {
		rest.cost.self += functions[i].cost.self;
		rest.base.self += functions[i].base.self;
	}
	report_print_change(report, rest.cost.self, rest.base.self);
	fprintf(report->stream, "  in %zu more function%s\n", count - shown, plural(count - shown));
}

/* `sign` is 1 for what grew, and -1 for what shrank. Adds the number of those to `changed`. */
static struct error *print_direction(const struct report *report,
				     const struct hot_functions *functions,
				     const struct table_kind *kind, int sign, size_t *changed)
{
	static const char *const words[2][2] = { { "Faster", "Slower" }, { "Less", "More" } };
	AUTO_FREE struct hot_function *rows = calloc(functions->list.count + 1, sizeof(*rows));
	bool is_time = ends_with(report->unit, "seconds") || equals(report->type, "samples");
	char heading[2 * MAX_HEADING_TEXT];
	size_t count = 0;

	if (!rows)
		return error_oom();
	vector_for_each(function, &functions->list) {
		if (sign * self_change(report, function) > 0)
			rows[count++] = *function;
	}
	if (!count)
		return NULL;
	qsort_r(rows, count, sizeof(*rows), compare_changes, (void *)report);
	snprintf(heading, sizeof(heading), "%s%s", words[!is_time][sign > 0], kind->subject);
	report_print_heading(report, heading);
	print_table(report, rows, count, kind->limit);
	*changed += count;
	return NULL;
}

static struct error *print_changes(const struct report *report, const struct table_kind *kind,
				   size_t *changed)
{
	struct hot_functions functions;

	TRY(hot_functions_rank(&functions, &report->distinct, kind->managed_only));

	struct error *error = print_direction(report, &functions, kind, 1, changed);
	if (!error)
		error = print_direction(report, &functions, kind, -1, changed);
	vector_free(&functions.list);
	return error;
}

/* Lines move with every edit, so own code is compared by function. */
static struct error *print_own_changes(const struct report *report)
{
	static const struct table_kind own = { false, MANAGED_FUNCTIONS_SHOWN,
					       " in own code (self includes library calls)" };
	struct report part = *report;
	struct own_costs costs;
	size_t changed = 0;

	own_costs_init(&costs, &report->distinct, report->options->own);

	struct error *error = own_costs_add_all(&costs, &report->distinct) ? NULL : error_oom();
	part.distinct = costs.own_stacks;
	/* Without any library, the next tables say the same. */
	if (!error && table_count(&costs.libraries.parts) > 1)
		error = print_changes(&part, &own, &changed);
	own_costs_clear(&costs);
	return error;
}

static void print_header(const struct report *report)
{
	report_print_title(report);
	report_print_amount(report, report->base_total);
	fputs(" before, ", report->stream);
	report_print_amount(report, report->base_total + report->total);
	fputs(" now", report->stream);
	if (report->base_total)
		fprintf(report->stream, " (%+.1f%%)", percent(report->total, report->base_total));
	fputc('\n', report->stream);
	report_print_comments(report);
	fprintf(report->stream,
		"Self is the change in a function's own %s. Total includes its calls.\n",
		report->options->by_share ? "share" : "amount");
}

struct error *report_print_comparison(const struct report *report)
{
	static const struct table_kind all = { false, FUNCTIONS_SHOWN, "" };
	char subject[MAX_HEADING_TEXT];
	const struct table_kind managed = { true, MANAGED_FUNCTIONS_SHOWN, subject };
	size_t changed = 0;

	snprintf(subject, sizeof(subject), " in %s (self includes native and kernel calls)",
		 report_languages(report));
	print_header(report);
	TRY(report_print_requests(report, NULL));
	TRY(report_print_groups(report));
	if (report->is_of_managed)
		TRY(print_own_changes(report));
	TRY(print_changes(report, &all, &changed));
	if (report_needs_managed_table(report))
		TRY(print_changes(report, &managed, &changed));
	if (!changed)
		fputs("\nNo function changed.\n", report->stream);
	return NULL;
}
