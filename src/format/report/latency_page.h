#pragma once

/* The rows and tables that the reports of threads' time and of tasks' time share. */

#include "format/report/latency.h"
#include "format/report/parts.h"

#define LINES_SHOWN 8
#define OTHER_ROWS_SHOWN 5
#define PAGE_STACKS 5
#define WIDEST_SOURCE 64

struct page {
	const struct report *report;
	FILE *stream;
	struct latency latency;
	struct distinct_stack stacks[PAGE_STACKS]; /* the heaviest of each line that is shown */
	size_t stack_count;
};

const struct frame *page_frame_of(const struct page *page, const struct latency_row *row);

/* The titles of a table, and the figures of one of its rows. */
void page_print_titles(const struct page *page, const char *last);
void page_print_sum(const struct page *page, const struct latency_sum *sum, double whole_ns);

/* `taken` is how many columns of the row come before it. */
void page_print_line_name(const struct page *page, const struct latency_row *row, int taken);

void page_print_calls(const struct page *page, const struct latency_row *row);

/* One row for all that come after the first `shown`. */
void page_print_rest(const struct page *page, const latency_rows *rows, size_t shown,
		     double whole_ns);

/* A whole table, unless its section is empty. */
void page_print_lines(struct page *page, enum latency_section section, const char *heading,
		      size_t limit);

/* Keeps a line's heaviest stack, while there is room, for page_print_stacks(). */
void page_keep_stack(struct page *page, const struct latency_row *row);
MUST_USE struct error *page_print_stacks(const struct page *page, const char *title);
