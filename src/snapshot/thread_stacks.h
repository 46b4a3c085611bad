#pragma once

/* Takes one stack of every thread. A thread that is off the CPU is read, one that is on it is
 * sampled, and for one that keeps changing sides the two methods race. */

#include "collect/thread_reader.h"

struct thread_stack {
	struct thread_status status;
	struct thread_detail detail; /* of a thread that was sampled, only the record */
	struct thread *thread;       /* NULL until there is a stack */
	stack_id stack;
	struct gil_facts gil;
	VECTOR(struct managed_frame) python_frames;
	bool is_outside_c_library; /* its innermost frame; set by lock_waits_prepare() */

	unsigned int flawed_count;
	bool is_done;
	uint64_t last_round;
};

/* The threads that lived throughout, by process and then by id. */
typedef VECTOR(struct thread_stack) thread_stacks;

/* Fills an empty list with the threads of the collector's processes, other than `skipped`. */
MUST_USE struct error *thread_stacks_take(struct collector *collector,
					  enum frame_selection selection, pid_t skipped,
					  thread_stacks *threads);

/* The same for one of the processes, or with 0 for all. */
MUST_USE struct error *thread_stacks_take_one(struct collector *collector,
					      enum frame_selection selection, pid_t pid,
					      thread_stacks *threads);

void thread_stacks_clear(thread_stacks *threads);
