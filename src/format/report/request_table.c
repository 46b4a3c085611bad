#include "format/report/request_table.h"

#include "format/report/changes.h"
#include "format/report/latency.h"
#include "format/style.h"
#include "profile/labels.h"
#include "shape/task_waits.h"

#define REQUESTS_SHOWN 15
#define WIDEST_REQUEST 72
#define AMOUNT_WIDTH 10

/* An own line says more than a library's, unless it has less than this share of the request. */
#define LEAST_OWN_SHARE 0.1

enum column {
	COLUMN_RUNNING, /* in a profile without states, everything */
	COLUMN_BLOCKED,
	COLUMN_AWAITING,
	COLUMN_COUNT
};

static const char *const column_titles[COLUMN_COUNT] = { "Running", "Blocked", "Awaiting" };

struct request_row {
	double total; /* first, for next_greatest() */
	double columns[COLUMN_COUNT];
	struct breakdown lines[2]; /* of libraries, and the program's own */
};

struct request_sums {
	bool has_states;
	struct table rows; /* by request, with its NUL */
	struct request_row all;
	struct ranked_stack ranked;
	struct pool names;
};

static enum column column_of(const struct request_sums *sums, const char *state)
{
	if (!sums->has_states || equals(state, latency_state_names[LATENCY_RUNNING]))
		return COLUMN_RUNNING;
	return equals(state, STATE_AWAITING) ? COLUMN_AWAITING : COLUMN_BLOCKED;
}

/* False without memory. */
static bool add_sample(struct request_sums *sums, const struct report *report,
		       const struct profile_sample *sample, uint32_t sequence)
{
	const char *request = label_text(report->profile, sample->labels, LABEL_REQUEST);
	double weight = (double)sample->values[profile_default_type(report->profile)];
	struct blame blame;

	if (!*request || weight <= 0)
		return true;

	struct distinct_stack stack = distinct_stacks_sequence(&report->distinct, sequence);
	if (!blame_distinct_stack(&report->distinct, &stack, &sums->ranked, &sums->names, &blame))
		return false;
	/* The tasks that it waits for have samples of their own. */
	if (stack_waits_for_tasks(&sums->ranked))
		return true;

	enum column column =
		column_of(sums, label_text(report->profile, sample->labels, LABEL_STATE));
	struct request_row *row =
		table_ensure(&sums->rows, request, strlen(request) + 1, sizeof(*row));
	if (!row)
		return false;
	row->total += weight;
	row->columns[column] += weight;
	sums->all.total += weight;
	sums->all.columns[column] += weight;

	const struct frame *frame = sums->ranked.frames.items[blame.line].frame;
	char place[MAX_PLACE_TEXT];
	char line[2 * MAX_PLACE_TEXT];
	report_spell_place(place, frame);
	snprintf(line, sizeof(line), "%.200s%s%s", frame->name, *place ? " " : "", place);
	return breakdown_add(&row->lines[blame.is_own], line, weight);
}

static bool add_report(struct request_sums *sums, const struct report *report)
{
	if (!report)
		return true;

	const uint32_t *sequence = report->distinct.sequence_of_sample.items;
	table_for_each(struct profile_sample, sample, &report->profile->samples) {
		if (!add_sample(sums, report, sample, *sequence++))
			return false;
	}
	return true;
}

/* These two give the width of what they have printed. */

static int print_titles(const struct report *report, const struct request_sums *sums)
{
	int width = 0;

	if (!sums->has_states)
		return fprintf(report->stream, "%8s%*s  ", "Share", AMOUNT_WIDTH + COLUMN_GAP,
			       equals(report->unit, "nanoseconds") ? "Time" : "Total");
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (sums->all.columns[column] > 0)
			width +=
				fprintf(report->stream, "%*s", AMOUNT_WIDTH, column_titles[column]);
	}
	return width + fprintf(report->stream, "  ");
}

static int print_amounts(const struct report *report, const struct request_sums *sums,
			 const struct request_row *row)
{
	char text[MAX_AMOUNT_TEXT];
	int width = 0;

	if (!sums->has_states)
		return fprintf(report->stream, "%7.1f%%%*s  ", report_share(report, row->total),
			       AMOUNT_WIDTH + COLUMN_GAP,
			       report_amount(report, text, (weight_t)row->total));
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		double ns = row->columns[column];

		if (sums->all.columns[column] > 0)
			width += fprintf(report->stream, "%*s", AMOUNT_WIDTH,
					 ns >= 1 ? report_time(text, ns) : "-");
	}
	return width + fprintf(report->stream, "  ");
}

static void print_row(const struct report *report, const struct request_sums *sums,
		      const struct request_row *row, int request_width)
{
	const double *own = next_greatest(&row->lines[true].parts, NULL);
	const double *other = next_greatest(&row->lines[false].parts, NULL);
	const double *line = !other || (own && *own >= LEAST_OWN_SHARE * row->total) ? own : other;
	int taken = print_amounts(report, sums, row) + request_width + COLUMN_GAP;

	report_print_cell(report, STYLE_PLAIN, table_key(row), request_width, false);
	taken += fprintf(report->stream, "%3.0f%% ", 100 * *line / row->total);
	report_print_in_row(report, STYLE_PLAIN, table_key(line), taken, true);
	fputc('\n', report->stream);
}

static void print_table(const struct report *report, const struct request_sums *sums)
{
	size_t shown = MIN(table_count(&sums->rows), REQUESTS_SHOWN);
	const struct request_row *rows[REQUESTS_SHOWN];
	struct request_row rest = sums->all;
	int width = (int)strlen("Request");
	/* On a terminal, the line needs room too. */
	int widest = report->options->columns ? MAX(report->options->columns / 3, width)
					      : WIDEST_REQUEST;

	for (size_t i = 0; i < shown; i++) {
		rows[i] = (const void *)next_greatest(&sums->rows, i ? &rows[i - 1]->total : NULL);
		report_widen(&width, table_key(rows[i]), MIN(widest, WIDEST_REQUEST));
		rest.total -= rows[i]->total;
		for (enum column column = 0; column < COLUMN_COUNT; column++)
			rest.columns[column] -= rows[i]->columns[column];
	}
	report_print_heading(report, "Requests");
	print_titles(report, sums);
	fprintf(report->stream, "%-*s  Heaviest line\n", width, "Request");
	for (size_t i = 0; i < shown; i++)
		print_row(report, sums, rows[i], width);
	if (shown < table_count(&sums->rows)) {
		print_amounts(report, sums, &rest);
		fprintf(report->stream, "in %zu more\n", table_count(&sums->rows) - shown);
	}
	rest.total = (double)report->total - sums->all.total;
	if (!sums->has_states && rest.total >= 1) {
		print_amounts(report, sums, &rest);
		fputs("in no request\n", report->stream);
	}
}

static bool has_requests(const struct profile *profile)
{
	for (uint32_t set = 1; set <= pool_count(&profile->label_sets); set++) {
		if (label_find(profile, set, LABEL_REQUEST))
			return true;
	}
	return false;
}

struct error *report_print_requests(const struct report *threads, const struct report *tasks)
{
	static const struct grouping by_request = { { LABEL_REQUEST }, 1 };
	const struct report *report = threads ?: tasks;

	if (report->distinct.is_comparison)
		return has_requests(report->profile)
			       ? report_print_group_changes(report, "Requests", &by_request)
			       : NULL;

	struct request_sums sums = { .has_states = latency_can_be_split(report->profile),
				     .ranked.own = report->options->own };
	bool is_whole = add_report(&sums, threads) && add_report(&sums, tasks);

	if (is_whole && table_count(&sums.rows))
		print_table(report, &sums);
	/* The tasks' part begins with no heading. */
	if (tasks && table_count(&sums.rows))
		fputc('\n', report->stream);
	table_for_each(struct request_row, row, &sums.rows) {
		breakdown_clear(&row->lines[false]);
		breakdown_clear(&row->lines[true]);
	}
	table_clear(&sums.rows);
	ranked_stack_clear(&sums.ranked);
	pool_clear(&sums.names);
	return is_whole ? NULL : error_oom();
}
