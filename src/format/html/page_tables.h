#pragma once

/* A profile as the tables that the page holds. Whatever needs the rules of own code is worked out
 * here for each stack, so that the page only adds up. */

#include "format/format.h"
#include "profile/frames.h"
#include "shape/own_code.h"

/* Each pool but the first holds rows of numbers, which refer to rows of the pools before it. A call
 * is referred to by its row + 1, so that 0 is none. */
struct page_tables {
	struct pool texts;
	struct pool cells;     /* a file, the title of the notebook cell that it stands for */
	struct pool functions; /* kind, name, file or library, first line */
	struct pool sites;     /* function, file, line */
	struct pool sources;   /* site, the text of its line */
	struct pool calls;     /* the caller, site: a tree of all stacks */
	struct pool views;     /* struct stack_views; none in a profile without managed frames */
	struct pool parked;   /* a label set of a thread or task that was in one place throughout */
	uint32_t *stack_rows; /* by stack id: its row of `views`, or without those its call */
	bool opens_on_own;
	bool is_latency; /* the report divides the time under its lines, not all time */

	const struct profile *profile;
	const struct format_options *options;
	struct profile_frames frames;
	VECTOR(uint32_t) frame_sites; /* in the order of `frames` */
	frame_list stack;
	frame_list view;
	struct ranked_stack ranked;
	struct pool names;
	bool is_comparison;
	bool is_of_gil;
	bool has_managed;
	bool has_own_line;
	bool is_out_of_memory;
};

/* Clear the result whether or not this fails. */
MUST_USE struct error *page_tables_init(struct page_tables *tables, const struct profile *profile,
					const struct format_options *options);

void page_tables_clear(struct page_tables *tables);
