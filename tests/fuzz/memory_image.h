#pragma once

#include "python/locks/lock_search.h"

/* The input of python_memory and python_locks, which tests/tools/object_probe.c writes: this
 * header, and then every piece of the process's memory that can be read. */
struct memory_image_header {
	struct python_runtime runtime;
	uint64_t thread_pointer;
	uint64_t futex; /* on which the thread sleeps, or 0 */
	uint64_t stack_pointer;
};

#define MEMORY_PIECE_BYTES 64

struct memory_piece {
	uint64_t address; /* a multiple of the size */
	uint8_t bytes[MEMORY_PIECE_BYTES];
};

/* Whether the thread is found to wait for a lock that it holds itself. */
static inline bool image_search_locks(const struct memory_image_header *head,
				      const struct memory *memory, const struct python_walk *walk,
				      uint32_t max_frames)
{
	struct lock_searcher thread = {
		.thread = { .thread_pointer = head->thread_pointer,
			    .hint = walk->stack.thread_state },
		.shown = walk->frames,
		.shown_count = walk->stack.frame_count,
		.sleep = { head->futex, head->stack_pointer, walk->stack.thread_state },
	};

	python_search_locks(&head->runtime, memory, memory, max_frames, &thread, 1);

	bool is_found = thread.claimant && thread.name && thread.taken_file;
	free(thread.name);
	free(thread.taken_file);
	return is_found;
}
