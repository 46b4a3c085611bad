#pragma once

/* Finds the longest hold of a GIL. Two sightings with the GIL, even in one place, may be of two
 * holds, so they are joined only on evidence:
 *
 * - The thread was in one and the same sleep at both.
 * - The GIL's count of switches is the same, so no other thread had it in between. It may still
 *   have been free. So either the thread has not slept and was seen shortly before, or another
 *   thread was waiting for the GIL all the while. */

#include "base/table.h"
#include "record/thread_time.h"

/* An unbroken hold, from its first sighting to its last. */
struct gil_hold {
	struct thread_sample where; /* from well inside it; the thread is NULL if there was none */
	uint64_t ns;
};

/* A zeroed one is empty. */
struct gil_holds {
	struct table current; /* by space */
	struct gil_hold longest;
};

/* Sightings may come out of order; that can only cut a hold. `patience_ns` is what counts as
 * shortly before. */
void gil_holds_add(struct gil_holds *holds, const struct sighting *sighting, uint64_t patience_ns);

void gil_holds_clear(struct gil_holds *holds);
