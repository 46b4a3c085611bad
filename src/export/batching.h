#pragma once

/* Batching decides which shipments go in one request, by how the store has answered before. */

#include "export/outbox.h"

#define MAX_SUSPECTS 8

/* A zeroed one knows nothing of its store yet. */
struct batching {
	size_t max_count;
	/* The labels of the series that the store has lately refused. They are sent alone, so that
	 * the others get an answer of their own. */
	struct bytes suspects[MAX_SUSPECTS];
	size_t next_suspect;
};

/* Whether `next` may join a batch that is not empty. */
bool batching_admits(const struct batching *batching, const struct batch *batch,
		     const struct parcel *next);

/* The store has given its last word on a batch. `complaint` is NULL if it took it. */
void batching_note_answer(struct batching *batching, const struct batch *batch, uint64_t elapsed_ns,
			  const char *complaint);

/* A batch will have to be sent again, though the store may have some of it. */
void batching_note_setback(struct batching *batching);

void batching_clear(struct batching *batching);
