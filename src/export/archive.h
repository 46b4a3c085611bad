#pragma once

/* The archive is a directory that gets a pprof file for each interval, and loses the oldest
 * ones. */

#include "export/outbox.h"

struct archive_options {
	const char *path; /* must outlive the sink */
	uint64_t max_age_ns;
	uint64_t max_bytes;
	bool has_owner; /* for the files, and the directory if it is new */
	uid_t user;
	gid_t group;
};

/* Fails now if files could not be written later. */
MUST_USE struct error *archive_open(const struct archive_options *options, struct sink **out);
