#pragma once

/* The words and columns of top's tables, for the screen and for plain output. */

#include <stdio.h>

#include "base/text_fit.h"
#include "cli/top/model.h"

/* The widths of the columns; 0 leaves one out. */
struct top_columns {
	int total;
	int amount;
	int kind;
	int name;
	int where;
	int source;
};

/* A line of the table. Its parts are safe to show, and each fills its columns. */
struct top_line {
	struct fitted_text numbers;
	struct fitted_text name;
	struct fitted_text where;
	struct fitted_text source;
};

extern const char *const top_view_titles[TOP_VIEW_COUNT];

/* These two are raw text: what the window holds, and which part of it the rows are about. */
struct fitted_text top_text_summary(const struct top_model *model);
struct fitted_text top_text_scope(const struct top_model *model);

struct top_columns top_text_columns(const struct top_model *model, int width, size_t first_row,
				    size_t row_count);

/* The titles of the columns, if `row` is NULL. */
void top_text_line(struct top_line *line, const struct top_model *model,
		   const struct top_columns *columns, const struct top_row *row);

/* Prints the summary and the first rows. */
void top_text_print(FILE *stream, const struct top_model *model, int width, size_t row_limit);
