#pragma once

/* The profile of a range of an archive, or the comparison of two. It is what `convert` gives,
 * unless that would have too many stacks: then it is thinned, so its size does not grow with the
 * range. */

#include "export/history/survey.h"
#include "format/sides.h"
#include "shape/label_query.h"

struct range_question {
	struct time_range range;
	struct time_range base;
	bool has_base;
	enum measure measure;
	struct query query;
};

/* Warnings become the profile's comments. With nothing in a range the code is ENODATA. */
MUST_USE struct error *range_profile_make(const struct history_source *source,
					  const struct range_question *question,
					  struct profile **out);
