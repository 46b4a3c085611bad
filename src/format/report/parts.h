#pragma once

/* The parts of the text format, which the reports of a profile, of latency and of a comparison
 * share. */

#include "base/text_fit.h"
#include "format/format.h"
#include "format/report/hot_functions.h"
#include "format/report/own_costs.h"

#define FUNCTIONS_SHOWN 15
#define MANAGED_FUNCTIONS_SHOWN 10
#define MAX_AMOUNT_TEXT 64
#define MAX_PLACE_TEXT 1024
#define MAX_HEADING_TEXT 128
#define COLUMN_GAP 2
#define NARROWEST_CUT 8

struct report {
	const struct profile *profile;
	const struct format_options *options;
	FILE *stream;
	bool color;
	bool is_of_managed; /* so that own code comes first */
	bool is_of_tasks;   /* that are suspended, and of no thread */
	const char *type;
	const char *unit;
	struct distinct_stacks distinct;
	weight_t total;
	weight_t base_total;
};

static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static inline double percent(weight_t part, weight_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

/* In percent of the whole report. */
static inline double report_share(const struct report *report, double weight)
{
	return report->total ? 100 * weight / (double)report->total : 0;
}

/* The languages of the managed frames, as in "Python and Java". */
static inline const char *report_languages(const struct report *report)
{
	return managed_kinds_title(report->distinct.frames.kinds);
}

const char *report_time(char text[MAX_AMOUNT_TEXT], double ns);
const char *report_size(char text[MAX_AMOUNT_TEXT], double size);

/* A time or a size with its unit, or else a bare number. */
const char *report_amount(const struct report *report, char text[MAX_AMOUNT_TEXT], weight_t weight);

/* The same, and a bare number is followed by what it counts. */
void report_print_amount(const struct report *report, weight_t weight);

/* Everything that the report shows of a frame, which leaves out its address and column. */
void report_spell_frame(FILE *stream, const struct frame *frame);

bool report_is_of_cpu_time(const struct report *report);

/* What the profile measures. */
const char *report_title(const struct report *report);

/* Prints that title, and a colon. */
void report_print_title(const struct report *report);

void report_print_comments(const struct report *report);
void report_print_heading(const struct report *report, const char *heading);

/* Makes a column wide enough for a raw text, up to `widest`. */
void report_widen(int *width, const char *text, int widest);

/* Prints raw text so that it fills a column, and the gap after that. */
void report_print_cell(const struct report *report, const char *style, const char *text, int width,
		       bool keeps_end);

/* Prints raw text, cut so that it fits a terminal's row of which `taken` columns go to other text.
 * Elsewhere it is whole. */
void report_print_in_row(const struct report *report, const char *style, const char *text,
			 int taken, bool keeps_end);

/* A frame's line in short, as "shop/orders.py:39", or else its library. It may be empty. */
void report_spell_place(char text[MAX_PLACE_TEXT], const struct frame *frame);

/* A line of source without its indentation, and with spaces for tabs. It is still raw text. */
void report_strip_source(char text[MAX_FITTED_BYTES], const char *line);

/* The same of a frame's line, fitted. Gives its width: 0 if there is none. */
int report_source(const struct report *report, const struct frame *frame, int widest,
		  struct fitted_text *out);

/* Prints the titles of a table's last columns, and gives the width for the names under them. */
int report_print_name_titles(const struct report *report, const struct hot_function *functions,
			     size_t count);

/* Ends a row with a function's kind, name and place. */
void report_print_name(const struct report *report, const struct frame *frame, int name_width);

/* Prints a table of functions. `remainder` names the time that is in none of them. */
void report_print_functions(const struct report *report, const struct hot_functions *functions,
			    size_t limit, const char *remainder);

/* Whether a table of managed functions alone would differ from that of all functions. */
bool report_needs_managed_table(const struct report *report);

void report_print_stacks_heading(const struct report *report, const char *title);

/* `rank` is the stack's place among the distinct stacks. */
MUST_USE struct error *report_print_stack(const struct report *report, size_t rank);

void report_print_own_lines(const struct report *report, const struct own_costs *costs);

/* The tables of own functions and of libraries, after any hint on --own. */
MUST_USE struct error *report_print_own_totals(const struct report *report,
					       const struct own_costs *costs);

/* The reports are of the two parts of one profile. One of them may be NULL. */
MUST_USE struct error *report_print_latency(const struct report *threads,
					    const struct report *tasks);

/* Says what the markers of pool threads claim, if the profile has any. */
void report_print_pools(const struct report *report);

MUST_USE struct error *report_print_groups(const struct report *report);
MUST_USE struct error *report_print_labels(const struct report *report);
MUST_USE struct error *report_print_comparison(const struct report *report);
