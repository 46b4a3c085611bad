#pragma once

/* The columns that the tables of a comparison share. A row is a change and the amount before. */

#include "format/report/parts.h"

#define CHANGE_WIDTH 10

/* In points of percent, or in the profile's unit. */
double report_change(const struct report *report, weight_t change, weight_t before);

void report_print_change(const struct report *report, weight_t change, weight_t before);

/* Three columns: the change, under the title `first`, and the two sides. */
void report_print_change_titles(const struct report *report, const char *first);
void report_print_change_and_sides(const struct report *report, weight_t change, weight_t before);

/* Prints nothing unless there are several groups. */
MUST_USE struct error *report_print_group_changes(const struct report *report, const char *heading,
						  const struct grouping *grouping);
