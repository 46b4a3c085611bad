#pragma once

/* Batching decides how many shipments go in one request, by how the store has answered before. */

#include "base/table.h"
#include "export/outbox.h"

/* A zeroed one knows nothing of its store yet. */
struct batching {
	size_t max_count;
	uint64_t deliveries;
	/* The series that may have caused a refusal, by their labels. They go in smaller batches,
	 * so that the others get an answer of their own. */
	struct table suspects;
};

/* The most parcels in a batch that holds this one. */
size_t batching_limit(const struct batching *batching, const struct parcel *parcel);

/* The store has taken a batch. */
void batching_note_delivery(struct batching *batching, const struct batch *batch,
			    uint64_t elapsed_ns);

/* The store has refused a batch, perhaps because of one series. True if that is now plain: it was
 * refused alone before, and the store has taken others since. */
bool batching_note_refusal(struct batching *batching, const struct batch *batch,
			   const char *complaint);

/* A batch will have to be sent again, though the store may have some of it. */
void batching_note_setback(struct batching *batching);

void batching_clear(struct batching *batching);
