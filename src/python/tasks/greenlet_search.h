#pragma once

/* Finding a process's greenlets. Nothing lists them, and one that waits for a semaphore can be
 * reached only from that, so the heap is swept for their types. The allocator gives a new object
 * the place of an old one, so the blocks in which any was seen are kept, and a listing reads only
 * those.
 */

#include "process/heap_sweep.h"
#include "python/tasks/greenlet.h"

/* It is kept between jobs. A zeroed one has not found the library. */
struct greenlet_search {
	struct greenlet_library library;
	object_addresses types; /* the library's and its subclasses, in order */
	struct heap_sweep sweep;
	bool is_sweeping;
	uint32_t finished_sweeps;
	struct table blocks;     /* by address: `finished_sweeps` when a type was last seen there */
	struct table new_blocks; /* those that the latest call of the sweep has added */
	uint64_t next_to_list;   /* a block */
};

/* Goes on with a sweep until `deadline`, on the monotonic clock, or starts the next. True if it
 * came to its end, also because the library has not been imported. */
bool greenlet_search_sweep(struct greenlet_search *search, struct object_reader *reader,
			   uint64_t deadline);

/* Appends the addresses that may be greenlets now, for greenlet_read() to tell. It lacks any in a
 * block that no sweep has yet seen one in. False if there are more than `limit` in all. */
bool greenlet_search_list(const struct greenlet_search *search, struct object_reader *reader,
			  size_t limit, object_addresses *greenlets);

/* The same at a bounded cost. Of many blocks it reads the new ones and the next few in turn, and
 * then gives false. */
bool greenlet_search_list_some(struct greenlet_search *search, struct object_reader *reader,
			       size_t limit, object_addresses *greenlets);

/* Whether a greenlet could not have been listed before the latest call of the sweep. */
bool greenlet_search_is_new(const struct greenlet_search *search, uint64_t address);

void greenlet_search_clear(struct greenlet_search *search);
