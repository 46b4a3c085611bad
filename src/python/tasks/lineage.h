#pragma once

/* Reading one suspended task or greenlet together with its lineage: the task that waits for it, the
 * one that waits for that, and so on. All of them are read twice, and count only if none has moved.
 */

#include "process/page_cache.h"
#include "python/labels/reader.h"
#include "python/tasks/chain_namer.h"
#include "python/tasks/greenlet.h"

/* What the readings of one job share. The namer's reader sees the target through `cache`. */
struct lineage_reader {
	struct chain_namer namer;
	struct page_cache *cache;
	size_t max_depth;
	struct python_label_reader *labels; /* NULL if none are read */
};

enum lineage_outcome {
	LINEAGE_SUSPENDED,
	LINEAGE_RUNNING, /* so its time is in the samples of its thread */
	LINEAGE_MOVING,  /* it changed whenever it was read */
	LINEAGE_GONE,
};

struct lineage {
	const char *name;
	/* Outermost first, with [task] before those of each task but the first. They end in [other
	 * tasks] if it waits for such. */
	frame_list frames;
	uint64_t wait;           /* mostly differs from one of its waits to the next */
	struct py_value *values; /* of its labels; the caller frees them */
	uint8_t value_count;
};

/* Either tasks or greenlets. */
struct lineage_source {
	const struct python_asyncio *asyncio;
	const struct greenlet_library *greenlets;
	/* A greenlet does not show that it waits for another. So the places at which any was found
	 * as a parent are kept here, from job to job. */
	struct table *joining_places;
};

/* Appends to the frames of `lineage` only if the task is suspended. */
enum lineage_outcome lineage_read(struct lineage_reader *reader,
				  const struct lineage_source *source, uint64_t address,
				  struct lineage *lineage);

/* Has the next reads go to the target again. */
static inline void lineage_reader_refresh(const struct lineage_reader *reader)
{
	page_cache_over(reader->cache, reader->cache->source);
}
