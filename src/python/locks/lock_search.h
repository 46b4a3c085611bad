#pragma once

/* Finding which of a Python process's threads wait for a lock or a thread, and whose the lock is.
 * It reads the target's memory, so it belongs in a worker. */

#include "python/frames/walker.h"
#include "python/locks/awaited.h"

struct lock_searcher {
	struct python_thread thread;
	/* Its stack as it will be shown, innermost first. */
	const struct managed_frame *shown;
	size_t shown_count;
	struct python_sleep sleep; /* zeroed unless it sleeps on a futex */

	/* The rest is the result, and the caller frees the strings. */
	struct awaited awaited;
	const struct lock_searcher *claimant; /* the owner of a lock that records none, or NULL */
	char *name;
	char *taken_file;
	uint32_t taken_line;
	uint32_t taker_line; /* these three as in struct thread_wait */
};

/* `threads` are all of the process's, and `max_frames` is what their stacks were read with.
 * `memory` may be a cache in front of `uncached`. */
void python_search_locks(const struct python_runtime *runtime, const struct memory *memory,
			 const struct memory *uncached, uint32_t max_frames,
			 struct lock_searcher *threads, size_t count);
