#pragma once

/* An archive is the directory of `serve --dir`: a pprof file for each interval, named by its start.
 * A listing is those files in time order. Files of other names are not the archive's. */

#include "base/moment.h"
#include "base/vector.h"
#include "profile/profile.h"

#define MAX_ARCHIVE_NAME 64

const char *archive_name(char name[MAX_ARCHIVE_NAME], int64_t start);
bool archive_is_name(const char *name);

/* `serve` keeps summaries of each hour's files, under a dot and so much of their names. */
#define ARCHIVE_NAME_TO_HOUR ((int)sizeof("stacktap-20260131T12") - 1)

const char *archive_summaries_name(char name[MAX_ARCHIVE_NAME], int64_t start);
bool archive_is_summaries_name(const char *name);

struct skim;

struct archive_listing {
	const char *path;
	int directory;
	bool follows_links;     /* false at first, since the files' owner may not be the reader */
	VECTOR(int64_t) starts; /* as the names tell them, in whole milliseconds; oldest first */
};

/* Opens no file. `path` must outlive the listing. */
MUST_USE struct error *archive_list(const char *path, struct archive_listing *out);

/* Accepts a zeroed one. */
void archive_listing_clear(struct archive_listing *listing);

/* The position of the first file that starts at or after the moment, or else the count. */
size_t archive_position(const struct archive_listing *listing, int64_t moment);

/* The error names the file. Its code is ENOENT if the file was removed since the listing. */
MUST_USE struct error *archive_read(const struct archive_listing *listing, size_t position,
				    struct profile **out);

/* The same for skim_open(), into a zeroed skim. */
MUST_USE struct error *archive_skim(const struct archive_listing *listing, size_t position,
				    struct skim *skim);

/* The time that a file with this duration stands for. It ends by the start of the next. */
struct time_range archive_interval(const struct archive_listing *listing, size_t position,
				   int64_t duration_ns);

/* From the first file's start to the last one's end, for which it reads that file. The listing must
 * not be empty. */
struct time_range archive_extent(const struct archive_listing *listing);
