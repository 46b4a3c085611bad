/* The part of the text that answers which of the program's own lines take the time, and why. */

#include "base/text_fit.h"
#include "format/report/parts.h"
#include "format/style.h"

#define LINES_SHOWN 8
#define OWN_FUNCTIONS_SHOWN 10
#define LIBRARIES_SHOWN 6
#define LEAST_PERCENT 0.5

#define WIDEST_PLACE 40
#define WIDEST_CAUSES 72
#define WIDEST_SOURCE 100
#define SHARE_FORMAT "  %5.1f%%  "

struct line_cells {
	char place[MAX_PLACE_TEXT];
	char causes[MAX_CALL_TEXT];
};

static double share(const struct report *report, double weight)
{
	return report->total ? 100 * weight / (double)report->total : 0;
}

static void print_source(const struct report *report, const struct frame *frame)
{
	struct fitted_text text;

	if (report_source(report, frame, WIDEST_SOURCE, &text)) {
		fputs(text.bytes, report->stream);
		return;
	}
	text_fit(&text, frame->name, WIDEST_SOURCE, false);
	style_set(report->stream, report->color, STYLE_FAINT);
	fprintf(report->stream, "(in %s)", text.bytes);
	style_set(report->stream, report->color, STYLE_PLAIN);
}

static void print_lines(const struct report *report, const struct own_costs *costs, size_t shown)
{
	struct line_cells cells[LINES_SHOWN];
	int place_width = (int)strlen("Line");
	int causes_width = (int)strlen("Went into");
	FILE *stream = report->stream;

	for (size_t i = 0; i < shown; i++) {
		report_spell_place(cells[i].place, costs->lines.items[i].frame);
		line_causes_spell(&costs->lines.items[i].causes, cells[i].causes);
		report_widen(&place_width, cells[i].place, WIDEST_PLACE);
		report_widen(&causes_width, cells[i].causes, WIDEST_CAUSES);
	}
	fprintf(stream, "   Share  %-*s  %-*s  Source\n", place_width, "Line", causes_width,
		"Went into");
	for (size_t i = 0; i < shown; i++) {
		const struct own_line *line = &costs->lines.items[i];

		fprintf(stream, SHARE_FORMAT, share(report, line->causes.calls.total));
		report_print_cell(report, style_of_kind(FRAME_PYTHON), cells[i].place, place_width,
				  true);
		report_print_cell(report, style_of_kind(FRAME_NATIVE), cells[i].causes,
				  causes_width, false);
		print_source(report, line->frame);
		fputc('\n', stream);
	}
}

void report_print_own_lines(const struct report *report, const struct own_costs *costs)
{
	size_t count = costs->lines.count;
	size_t shown = MIN(count, LINES_SHOWN);
	char text[MAX_CALL_TEXT];
	double rest = 0;

	if (!count)
		return;
	while (shown > 1 &&
	       share(report, costs->lines.items[shown - 1].causes.calls.total) < LEAST_PERCENT)
		shown--;
	report_print_heading(report,
			     "The program's own lines, each with the libraries that it called");
	print_lines(report, costs, shown);
	for (size_t i = shown; i < count; i++)
		rest += costs->lines.items[i].causes.calls.total;
	if (shown < count)
		fprintf(report->stream, SHARE_FORMAT "in %zu more line%s\n", share(report, rest),
			count - shown, plural(count - shown));
	if (!table_count(&costs->elsewhere.parts))
		return;
	breakdown_spell(&costs->elsewhere, text);
	fprintf(report->stream,
		SHARE_FORMAT "under no own line: ", share(report, costs->elsewhere.total));
	text_print(report->stream, text);
	fputc('\n', report->stream);
}

static bool covers_any(const struct report *report, const char *given)
{
	vector_for_each(frame, &report->distinct.examples) {
		if (own_path_covers(given, frame))
			return true;
	}
	return false;
}

static void print_hints(const struct report *report, const struct own_costs *costs)
{
	const struct own_code *own = report->options->own;

	if (!costs->lines.count)
		fputs("\nNo line is the program's own. If it is installed, name its package with "
		      "--own.\n",
		      report->stream);
	for (uint32_t i = 0; own && i < pool_count(&own->paths); i++) {
		if (covers_any(report, pool_bytes(&own->paths, i)))
			continue;
		fputs("\n--own ", report->stream);
		text_print(report->stream, pool_bytes(&own->paths, i));
		fputs(" matches no frame. Give a package's name, or a part of a path below.\n",
		      report->stream);
	}
}

/* Of equals, the caller was seen last. */
static int compare_totals(const void *left_function, const void *right_function)
{
	const struct hot_function *left = left_function;
	const struct hot_function *right = right_function;

	return cost_compare(&left->cost, &right->cost, true)
		       ?: (left->frame < right->frame) - (left->frame > right->frame);
}

static struct error *print_functions(const struct report *report, const struct own_costs *costs)
{
	struct hot_functions functions;

	TRY(hot_functions_rank(&functions, &costs->own_stacks, false));
	vector_sort(&functions.list, compare_totals);
	report_print_heading(report, "Own functions, by total (self includes library calls)");
	report_print_functions(report, &functions, OWN_FUNCTIONS_SHOWN, "under no own function");
	vector_free(&functions.list);
	return NULL;
}

static void print_libraries(const struct report *report, const struct breakdown *libraries)
{
	size_t hidden = table_count(&libraries->parts);
	double rest = libraries->total;
	const double *weight = NULL;

	report_print_heading(report, "Libraries, by whose code ran");
	for (int i = 0; i < LIBRARIES_SHOWN && (weight = next_greatest(&libraries->parts, weight));
	     i++) {
		fprintf(report->stream, SHARE_FORMAT, share(report, *weight));
		text_print(report->stream, table_key(weight));
		fputc('\n', report->stream);
		rest -= *weight;
		hidden--;
	}
	if (hidden)
		fprintf(report->stream, SHARE_FORMAT "in %zu more\n", share(report, rest), hidden);
}

struct error *report_print_own_totals(const struct report *report, const struct own_costs *costs)
{
	print_hints(report, costs);
	if (costs->lines.count)
		TRY(print_functions(report, costs));
	if (table_count(&costs->libraries.parts))
		print_libraries(report, &costs->libraries);
	return NULL;
}
