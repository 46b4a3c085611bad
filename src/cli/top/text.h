#pragma once

/* The words and columns of top's tables, for the screen and for plain output. */

#include <stdio.h>

#include "cli/top/model.h"

#define TOP_MAX_TEXT 2048

struct top_text {
	char bytes[TOP_MAX_TEXT];
};

/* The widths of the columns; 0 leaves one out. */
struct top_columns {
	int total;
	int amount;
	int kind;
	int name;
	int where;
};

/* A line of the table. Its parts are safe to show, and each fills its columns. */
struct top_line {
	struct top_text numbers;
	struct top_text name;
	struct top_text where;
};

extern const char *const top_view_titles[TOP_VIEW_COUNT];

/* Makes raw text safe to show in the current locale, and no wider than `columns`. What is too
 * long loses its end, or with `keeps_end` its start. Gives the width. */
int top_text_fit(struct top_text *out, const char *raw, int columns, bool keeps_end);

/* These two are raw text: what the window holds, and which part of it the rows are about. */
struct top_text top_text_summary(const struct top_model *model);
struct top_text top_text_scope(const struct top_model *model);

struct top_columns top_text_columns(const struct top_model *model, int width, size_t first_row,
				    size_t row_count);

/* The titles of the columns, if `row` is NULL. */
void top_text_line(struct top_line *line, const struct top_model *model,
		   const struct top_columns *columns, const struct top_row *row);

/* Prints the summary and the first rows. */
void top_text_print(FILE *stream, const struct top_model *model, int width, size_t row_limit);
