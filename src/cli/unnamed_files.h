#pragma once

/* The files in whose unnamed code much of a recording's samples end, and what would name it. */

#include "collect/collector.h"
#include "profile/profile.h"

/* A zeroed one has counted nothing. */
struct unnamed_files {
	struct table files; /* by path */
	bool skips_sleep;
	double total;
};

/* Adds a profile as it is shown, so that hidden frames do not count. */
MUST_USE struct error *unnamed_files_count(struct unnamed_files *unnamed,
					   const struct profile *profile);

/* Says a line for each of the worst few. `can_be_named_later` is for a result that keeps
 * addresses. */
void unnamed_files_show(const struct unnamed_files *unnamed, struct collector *collector,
			bool can_be_named_later);

void unnamed_files_clear(struct unnamed_files *unnamed);
