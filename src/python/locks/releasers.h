#pragma once

/* Any code can release a plain lock, and return. The frame that took the lock in a `with` block
 * then looks as if it still held it. So the functions near that frame are searched for one that
 * releases what it has not acquired. */

#include "python/locks/lock_frame.h"

/* The functions of that kind, by the globals that they were found in. A zeroed one is empty. */
struct releasers {
	struct table modules;
};

/* Whether the frame's module has one that names the lock, or to which the frame may have passed
 * it. */
bool releasers_threaten(struct releasers *releasers, struct lock_reader *reader,
			const struct lock_frame *frame, uint64_t lock, bool has_taken_it);

void releasers_clear(struct releasers *releasers);
