#pragma once

/* The headings above the stacks of a dump. */

#include <stdio.h>

#include "format/dump/groups.h"

struct heading_options {
	bool color;
	bool names_processes; /* there are several */
};

/* Says who is in a group and what each is doing: a line for each kind of doing. */
MUST_USE struct error *dump_print_heading(FILE *stream, const dump_group *group,
					  const struct heading_options *options);

/* As in "4 min 12 s". */
void dump_print_time(FILE *stream, uint64_t ns);
