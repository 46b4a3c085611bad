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
#define NARROWEST_SOURCE 36
#define CAUSES_INDENT 12
#define WENT_INTO "into "
#define SHARE_WIDTH 10
#define SHARE_FORMAT "  %5.1f%%  "

struct line_cells {
	char place[MAX_PLACE_TEXT];
	char causes[MAX_CALL_TEXT];
};

/* The widths of the columns. */
struct line_columns {
	int place;
	int causes;
	int source;
	bool has_two_rows; /* on a narrow terminal the causes go below the source */
};

/* Only Python's lines can have their text. */
static bool shows_source(const struct report *report)
{
	kind_set kinds = report->distinct.frames.kinds;

	return (kinds & 1U << FRAME_PYTHON) ||
	       !(kinds & (1U << FRAME_JAVA | 1U << FRAME_JAVASCRIPT));
}

static void print_source(const struct report *report, const struct frame *frame, int width)
{
	struct fitted_text text;

	if (report_source(report, frame, width, &text)) {
		fprintf(report->stream, "%s\n", text.bytes);
		return;
	}
	if (!shows_source(report)) {
		text_fit(&text, frame->name, width, true);
		fprintf(report->stream, "%s\n", text.bytes);
		return;
	}
	text_fit(&text, frame->name, width - (int)strlen("(in )"), true);
	style_set(report->stream, report->color, STYLE_FAINT);
	fprintf(report->stream, "(in %s)", text.bytes);
	style_set(report->stream, report->color, STYLE_PLAIN);
	fputc('\n', report->stream);
}

static void fit_to_terminal(const struct report *report, struct line_columns *columns)
{
	int room = report->options->columns - SHARE_WIDTH - columns->place - COLUMN_GAP;
	int beside = room - columns->causes - COLUMN_GAP;

	if (!report->options->columns)
		return;
	columns->has_two_rows = beside < NARROWEST_SOURCE;
	columns->source = MAX(columns->has_two_rows ? room : beside, NARROWEST_SOURCE);
	if (columns->has_two_rows)
		columns->causes =
			MAX(report->options->columns - CAUSES_INDENT - (int)strlen(WENT_INTO),
			    NARROWEST_SOURCE);
}

static void print_line(const struct report *report, const struct own_line *line,
		       const struct line_cells *cells, const struct line_columns *columns)
{
	const char *style = style_of_kind(FRAME_NATIVE);
	struct fitted_text causes;

	fprintf(report->stream, SHARE_FORMAT, report_share(report, line->causes.calls.total));
	report_print_cell(report, style_of_kind(FRAME_PYTHON), cells->place, columns->place, true);
	if (!columns->has_two_rows)
		report_print_cell(report, style, cells->causes, columns->causes, false);
	print_source(report, line->frame, columns->source);
	if (!columns->has_two_rows)
		return;
	text_fit(&causes, cells->causes, columns->causes, false);
	fprintf(report->stream, "%*s" WENT_INTO, CAUSES_INDENT, "");
	style_print(report->stream, report->color, style, causes.bytes);
	fputc('\n', report->stream);
}

static void print_lines(const struct report *report, const struct own_costs *costs, size_t shown)
{
	struct line_cells cells[LINES_SHOWN];
	struct line_columns columns = { .place = (int)strlen("Line"),
					.causes = (int)strlen("Went into"),
					.source = WIDEST_SOURCE };

	for (size_t i = 0; i < shown; i++) {
		report_spell_place(cells[i].place, costs->lines.items[i].frame);
		line_causes_spell(&costs->lines.items[i].causes, cells[i].causes);
		report_widen(&columns.place, cells[i].place, WIDEST_PLACE);
		report_widen(&columns.causes, cells[i].causes, WIDEST_CAUSES);
	}
	fit_to_terminal(report, &columns);
	fprintf(report->stream, "   Share  %-*s  ", columns.place, "Line");
	if (!columns.has_two_rows)
		fprintf(report->stream, "%-*s  ", columns.causes, "Went into");
	fputs(shows_source(report) ? "Source\n" : "Function\n", report->stream);
	for (size_t i = 0; i < shown; i++)
		print_line(report, &costs->lines.items[i], &cells[i], &columns);
}

void report_print_own_lines(const struct report *report, const struct own_costs *costs)
{
	size_t count = costs->lines.count;
	size_t shown = MIN(count, LINES_SHOWN);
	char text[MAX_CALL_TEXT];
	double rest = 0;

	if (!count)
		return;
	while (shown > 1 && report_share(report, costs->lines.items[shown - 1].causes.calls.total) <
				    LEAST_PERCENT)
		shown--;
	report_print_heading(report,
			     "The program's own lines, each with the libraries that it called");
	print_lines(report, costs, shown);
	for (size_t i = shown; i < count; i++)
		rest += costs->lines.items[i].causes.calls.total;
	if (shown < count)
		fprintf(report->stream, SHARE_FORMAT "in %zu more line%s\n",
			report_share(report, rest), count - shown, plural(count - shown));
	if (!table_count(&costs->elsewhere.parts))
		return;
	breakdown_spell(&costs->elsewhere, text);

	int taken = fprintf(report->stream, SHARE_FORMAT "under no own line: ",
			    report_share(report, costs->elsewhere.total));
	report_print_in_row(report, STYLE_PLAIN, text, taken, false);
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
		fputs("\nThe program's own code did not run, or it is installed: then name its "
		      "package with --own.\n",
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

/* Of equal totals the caller comes first: it has the least self, or else was seen last. */
static int compare_totals(const void *left_function, const void *right_function)
{
	const struct hot_function *left = left_function;
	const struct hot_function *right = right_function;

	if (left->cost.total != right->cost.total)
		return left->cost.total > right->cost.total ? -1 : 1;
	return cost_compare(&right->cost, &left->cost, false)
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

static bool lacks_native_frames(const struct report *report)
{
	vector_for_each(frame, &report->distinct.examples) {
		if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL)
			return false;
	}
	return true;
}

static void print_libraries(const struct report *report, const struct breakdown *libraries)
{
	size_t hidden = table_count(&libraries->parts);
	double rest = libraries->total;
	const double *weight = NULL;
	char heading[MAX_HEADING_TEXT];

	snprintf(heading, sizeof(heading),
		 "Libraries, by whose %s code ran (own code includes built-ins and extensions)",
		 report_languages(report));
	report_print_heading(report, lacks_native_frames(report) ? heading
								 : "Libraries, by whose code ran");
	for (int i = 0; i < LIBRARIES_SHOWN && (weight = next_greatest(&libraries->parts, weight));
	     i++) {
		fprintf(report->stream, SHARE_FORMAT, report_share(report, *weight));
		text_print(report->stream, table_key(weight));
		fputc('\n', report->stream);
		rest -= *weight;
		hidden--;
	}
	if (hidden)
		fprintf(report->stream, SHARE_FORMAT "in %zu more\n", report_share(report, rest),
			hidden);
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
