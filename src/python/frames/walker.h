#pragma once

/* The walker reads the Python frames of a thread that is off the CPU. It is the BPF program's
 * walker, compiled to read a `struct memory`. Walkers share nothing, so each worker can have
 * one. */

#include "capture/sample.h"
#include "python/interpreter/runtime.h"

struct python_walker;

struct python_thread {
	uint64_t space; /* goes into the code ids, which are the same as in BPF */
	uint64_t thread_pointer;
	uint64_t hint; /* `stack.thread_state` from this thread's last walk, or 0 */
};

/* It points into the walker, and lasts until the next call on that. */
struct python_walk {
	struct py_stack stack;
	const struct managed_frame *frames; /* innermost first */
	const uint64_t *frame_addresses;    /* of each in the target; 0 if it keeps no variables */
	const uint64_t *code_addresses;     /* of what each was running */
	const struct code_copy *codes;      /* those that this walker has not handed out before */
	size_t code_count;
	const struct py_task *task; /* only if `stack.has_task` */
	uint64_t task_address;      /* 0 if the thread runs none */
};

/* NULL when memory runs out. */
struct python_walker *python_walker_new(uint32_t max_frames);

/* Accepts NULL. */
void python_walker_free(struct python_walker *walker);

/* The result is true only if the thread did not run meanwhile, which the caller must check. */
void python_walker_walk(struct python_walker *walker, const struct python_runtime *runtime,
			const struct memory *memory, const struct python_thread *thread,
			struct python_walk *result);

/* How many frames of an earlier walk, from the outermost, are still there. The last may have moved
 * on. */
size_t python_walk_count_remaining(const struct python_walk *walk,
				   const struct managed_frame *earlier, size_t earlier_count);

/* For a caller that throws the last result away: its code will be handed out again. */
void python_walker_retract(struct python_walker *walker);

/* All code will be handed out again. */
void python_walker_forget(struct python_walker *walker);

/* What threading.get_ident() gives in the thread, or 0. */
uint64_t python_thread_ident(const struct memory *memory, uint64_t thread_pointer);
