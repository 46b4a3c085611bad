#pragma once

/* The summary cache keeps the summaries of each hour's files in a hidden file beside them. What
 * cannot be written there is kept in memory, up to a limit. Any thread may use it. */

#include <pthread.h>

#include "export/archive.h"
#include "export/history/summary.h"

#define SUMMARY_HOUR_NS INT64_C(3600000000000)

/* Set the first three, and zero the rest. */
struct summary_cache {
	struct archive_options archive;
	enum service_source source;
	pthread_mutex_t lock;
	struct table unwritten; /* by the hour's start */
	_Atomic bool is_full;   /* the last summaries that it was given could not be kept */
};

/* Fills an empty `out` with the summaries of the hour that begins then. It stays empty if they are
 * missing, damaged, or of another version or naming. */
void summary_cache_load(struct summary_cache *cache, int directory, int64_t hour,
			summary_bytes *out);

void summary_cache_save(struct summary_cache *cache, int directory, int64_t hour,
			const summary_bytes *summaries);

/* Frees the memory of the hours that ended by then. */
void summary_cache_forget_before(struct summary_cache *cache, int64_t moment);
