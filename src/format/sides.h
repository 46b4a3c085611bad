#pragma once

/* A side is a profile with what is known of its origin: one of the two that are compared, or a
 * range by itself. What is said of it goes into the profile's comments, so that every format that
 * has comments says the same. */

#include "base/moment.h"
#include "profile/profile.h"

enum measure {
	MEASURE_TIME,  /* amounts as they are */
	MEASURE_SHARE, /* which the writers work out, given `by_share` of struct format_options */
	MEASURE_RATE,  /* amounts, with the base's scaled to the other side's length */
};

/* In that order, and then NULL. */
extern const char *const measure_names[];

struct side {
	struct profile *profile;
	size_t file_count;
	const char *names;      /* of its files or directories; may be NULL */
	struct time_range span; /* zeroed if some file does not tell */
	bool is_timed;          /* every file tells its length */
	bool is_range;          /* of an archive, so its gaps are told */
	bool may_be_empty;      /* as a base: it was cut from something larger */
};

/* Adds the comment "Range: 4 files (NAMES), 60.00 s long, from ... to ...". */
MUST_USE struct error *side_describe(const struct side *side);

/* Whether both tell their lengths, and those differ by enough to mislead. */
bool sides_are_unequal(const struct side *now, const struct side *base);

/* Makes the profile of `now` a comparison. The two must have the same sample types. After an error
 * it must only be freed. */
MUST_USE struct error *sides_compare(const struct side *now, const struct side *base,
				     enum measure measure);
