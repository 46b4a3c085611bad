#pragma once

/* Adding up the intervals of an archive that are in a range of time, one file at a time.
 *
 * An interval cannot be cut, so it is in the range that holds its middle, and adjoining ranges
 * share none. A range that holds no middle gets the intervals that it touches. */

#include "base/log.h"
#include "format/archive/listing.h"
#include "format/sides.h"
#include "shape/label_query.h"

struct archive_question {
	struct time_range range;
	/* Only files with the sample types of this profile count. If it is NULL, those of the
	 * range's newest file. */
	const struct profile *like;
	/* Stands in for archive_read(), unless it is NULL. ECANCELED ends the sum. */
	struct error *(*read)(void *context, size_t position, struct profile **file);
	/* May replace each file's profile before it is added, as by a part of it. Its error ends
	 * the sum. It may be NULL. */
	struct error *(*prepare)(void *context, struct profile **file);
	void *context;
	size_t max_samples; /* with more the code is E2BIG; 0 for no limit */
	/* Its conditions are applied to each file, after `prepare`. Labels that it does not name
	 * may be lost, as profile/churn.h tells. It may be NULL. */
	const struct query *query;
	bool keeps_labels; /* all of them, whatever that makes of the sum's size */
	/* Is told of files that are left out, and of differing rates. */
	const struct logger *logger;
};

struct archive_sum {
	struct profile *profile; /* its duration is the time recorded, without any gaps */
	struct time_range span;  /* from the first interval's start to the last one's end */
	size_t file_count;
};

/* Whether the range holds the interval's middle. */
bool archive_range_holds(struct time_range range, struct time_range interval);

/* With nothing in the range the code is ENODATA, and the error says what the archive has. */
MUST_USE struct error *archive_sum(const struct archive_listing *listing,
				   const struct archive_question *question,
				   struct archive_sum *out);

/* For side_describe() and sides_compare(). */
static inline struct side archive_side(const struct archive_sum *sum)
{
	return (struct side){ sum->profile, sum->file_count, NULL, sum->span, true, true, true };
}
