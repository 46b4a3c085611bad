#pragma once

/* Source lines for a stored profile, which holds none. They come from this machine's files, and
 * only from those that have not changed since the profile began and that fit all of its frames.
 * A profile may be a stranger's, so a file must also be of a kind that holds source. */

#include "base/log.h"
#include "base/pool.h"
#include "base/table.h"
#include "collect/source_file.h"
#include "profile/profile.h"

/* A zeroed one, with `logger` filled in, has no lines. */
struct stored_sources {
	const struct logger *logger;

	struct source_view view;
	struct table files; /* by path */
	struct pool strings;
	size_t bytes;
	bool has_warned;
};

/* Notes what the profile tells of each file, so call it before frames are dropped or renamed.
 * `started_at` is in nanoseconds since the Unix epoch, and 0 if unknown. */
MUST_USE struct error *stored_sources_prepare(struct stored_sources *sources,
					      const struct profile *profile, struct identity reader,
					      int64_t started_at);

/* As `source_line` of struct format_options, with the sources as its context. */
const char *stored_sources_line(void *context, const struct frame *frame);

void stored_sources_clear(struct stored_sources *sources);

#define AUTO_STORED_SOURCES __attribute__((cleanup(stored_sources_clear)))
