#pragma once

/* Listing an interpreter's asyncio tasks. Some of those that are listed are done. */

#include "python/tasks/asyncio.h"

/* Appends the addresses of all tasks. False if some are missing. */
bool asyncio_list_tasks(struct object_reader *reader, const struct python_asyncio *asyncio,
			object_addresses *tasks);

/* Tells of a candidate whether it has been listed for long. */
struct old_candidates {
	bool (*includes)(const void *context, uint64_t candidate);
	const void *context;
};

/* A listing that spares the read for each task. A candidate is an address that may be a task's.
 * Tasks that are linked in a ring are listed from the newest, and only as far as a long run of
 * `old` ones, unless that is NULL. False if some are missing, for that reason too. */
bool asyncio_list_candidates(struct object_reader *reader, const struct python_asyncio *asyncio,
			     const struct old_candidates *old, object_addresses *candidates);
