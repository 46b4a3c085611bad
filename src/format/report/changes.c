#include "format/report/changes.h"

double report_change(const struct report *report, weight_t change, weight_t before)
{
	if (!report->options->by_share)
		return (double)change;
	return percent(before + change, report->base_total + report->total) -
	       percent(before, report->base_total);
}

void report_print_change(const struct report *report, weight_t change, weight_t before)
{
	char amount[MAX_AMOUNT_TEXT];
	char text[MAX_AMOUNT_TEXT + 1];

	if (report->options->by_share)
		snprintf(text, sizeof(text), "%+.1f%%", report_change(report, change, before));
	else
		snprintf(text, sizeof(text), "%s%s", change > 0 ? "+" : "",
			 report_amount(report, amount, change));
	fprintf(report->stream, " %*s", CHANGE_WIDTH, text);
}

static void print_side(const struct report *report, weight_t weight, weight_t total)
{
	char text[MAX_AMOUNT_TEXT];

	if (report->options->by_share)
		fprintf(report->stream, " %*.1f%%", CHANGE_WIDTH - 1, percent(weight, total));
	else
		fprintf(report->stream, " %*s", CHANGE_WIDTH, report_amount(report, text, weight));
}

void report_print_change_titles(const struct report *report, const char *first)
{
	fprintf(report->stream, " %*s %*s %*s", CHANGE_WIDTH, first, CHANGE_WIDTH, "Before",
		CHANGE_WIDTH, "Now");
}

void report_print_change_and_sides(const struct report *report, weight_t change, weight_t before)
{
	report_print_change(report, change, before);
	print_side(report, before, report->base_total);
	print_side(report, before + change, report->base_total + report->total);
}
