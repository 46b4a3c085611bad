#pragma once

/* A survey goes through the summaries of the files in a range of time, newest first. It makes those
 * that the cache lacks, and holds only one hour's at a time. */

#include "export/history/summary_cache.h"
#include "format/archive/listing.h"

/* What all work for one request reads from. */
struct history_source {
	struct archive_listing listing;
	struct summary_cache *cache;
	const _Atomic bool *is_cancelled;
};

/* The code is ECANCELED once nobody waits for the work. */
MUST_USE struct error *history_source_check(const struct history_source *source);

struct surveyed_file {
	struct time_range interval;         /* without a summary, as far as it can reach */
	const struct summary_view *summary; /* NULL if it is unread or unreadable */
	bool is_unread;                     /* the budget was spent */
};

struct survey {
	struct time_range range; /* files that touch it are visited */
	/* Counts down as summaries are made. Nothing else uses it up, so each survey gets further
	 * than the last, however slow the disk and long the way to the files that are left. */
	uint64_t budget_ns;
	struct error *(*visit)(void *context, const struct surveyed_file *file);
	void *context;
};

MUST_USE struct error *survey_run(const struct history_source *source, struct survey *survey);

/* Only makes summaries, of up to `most` files that are spread evenly over the range. */
MUST_USE struct error *survey_prepare(const struct history_source *source, struct time_range range,
				      size_t most, uint64_t *budget_ns);
