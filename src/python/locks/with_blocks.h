#pragma once

/* The `with` blocks that a frame is inside. Each keeps its manager's __exit__ on the value stack,
 * which is all that shows who has taken a plain lock. */

#include "python/locks/lock_frame.h"

/* Stands for the interpreter's one import lock, which is no object. */
#define GLOBAL_IMPORT_LOCK 1

struct with_block {
	uint64_t lock; /* unwrapped; it may also be a manager that is no lock */
	size_t depth;  /* of the value stack inside the block */
};

typedef VECTOR(struct with_block) with_blocks;

/* Appends those whose __exit__ is built in or the standard library's, outermost first. */
void with_blocks_read(struct lock_reader *reader, const struct lock_frame *frame,
		      with_blocks *blocks);

/* The line of a block's `with` statement, or 0. */
uint32_t with_block_line(struct lock_reader *reader, const struct lock_frame *frame, size_t depth);
