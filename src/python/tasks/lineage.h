#pragma once

/* Reading one suspended task or greenlet together with its lineage: the task that waits for it, the
 * one that waits for that, and so on. All of them are read twice, and count only if none has moved.
 */

#include "process/page_cache.h"
#include "python/labels/reader.h"
#include "python/tasks/chain_namer.h"
#include "python/tasks/task_pose.h"

/* What the readings of one job share. The namer's reader sees the target through `cache`. */
struct lineage_reader {
	struct chain_namer namer;
	struct page_cache *cache;
	size_t max_depth;
	struct python_label_reader *labels; /* NULL if none are read */
	uint64_t space;
};

enum lineage_outcome {
	LINEAGE_SUSPENDED,
	LINEAGE_RUNNING, /* so its time is in the samples of its thread */
	LINEAGE_MOVING,  /* it changed whenever it was read */
	LINEAGE_GONE,
};

/* What --requests and --label-from ask for. */
struct lineage_values {
	struct py_value *items;
	size_t count;
};

struct lineage {
	const char *name;
	/* Outermost first, with [task] before those of each task but the first. They end in [other
	 * tasks] if it waits for such. */
	frame_list frames;
	uint64_t wait;                /* mostly differs from one of its waits to the next */
	struct lineage_values values; /* from the frames of all */
};

static inline void lineage_clear(struct lineage *lineage)
{
	vector_free(&lineage->frames);
	free(lineage->values.items);
}

/* Either tasks or greenlets. */
struct lineage_source {
	struct task_libraries libraries;
	/* A greenlet does not show that it waits for another. So the places at which any was found
	 * as a parent are kept here, from job to job. */
	struct table *joining_places;
};

/* What has been read once. */
struct family;

/* Many can be begun in a row, and so share the pages in the cache. The reader must be refreshed
 * before the first of them is finished. NULL without memory. */
struct family *lineage_begin(struct lineage_reader *reader, const struct lineage_source *source,
			     uint64_t address);

/* Reads again, and begins anew if anything has moved. It appends to the frames of `lineage` only if
 * the task is suspended. It frees `family`, which may be NULL. */
enum lineage_outcome lineage_finish(struct family *family, struct lineage *lineage);

/* Has the next reads go to the target again. */
static inline void lineage_reader_refresh(struct lineage_reader *reader)
{
	chain_namer_doubt(&reader->namer);
	page_cache_over(reader->cache, reader->cache->source);
}
