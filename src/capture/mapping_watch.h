#pragma once

/* The mapping watch receives the kernel's records of new executable mappings. They come for every
 * process on the machine; those of unobserved ones are dropped when the queue delivers them. */

#include "base/error.h"
#include "capture/change_queue.h"

struct mapping_watch;

/* `clock_offset` is from programs_clock_offset(). */
MUST_USE struct error *mapping_watch_open(struct change_queue *changes, uint64_t clock_offset,
					  struct mapping_watch **out);

/* Accepts NULL. */
void mapping_watch_free(struct mapping_watch *watch);

/* Readable when a buffer is filling up. */
int mapping_watch_fd(const struct mapping_watch *watch);

/* Moves what has arrived to the queue. */
void mapping_watch_pull(struct mapping_watch *watch);
