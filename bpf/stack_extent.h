#pragma once

/* A stack extent is the part of a thread's C stack that is in use. User space shares this header;
 * the includer defines read_target(). */

#include <stdbool.h>

#include "bpf/records.h"

/* How far below a landmark the stack pointer can be and still belong to its stack. */
#define MAIN_STACK_REACH (1ULL << 30)
#define THREAD_STACK_REACH (256ULL << 20)

struct stack_limits {
	__u64 max_bytes;
	__u64 foreign_bytes;
};

static bool read_target(void *target, void *buffer, __u32 size, __u64 address);

static inline __attribute__((always_inline)) void set_extent(struct stack_extent *extent, __u64 sp,
							     __u64 end, __u64 max_bytes)
{
	__u64 size = end - sp + RED_ZONE_BYTES;

	extent->start = sp - RED_ZONE_BYTES;
	extent->size = size < max_bytes ? size : max_bytes;
}

/* A C library's thread descriptor starts with its own address. Go's thread pointer, which leads
 * into the heap among the stacks of goroutines, does not. */
static inline __attribute__((always_inline)) bool is_thread_descriptor(void *target, __u64 address)
{
	__u64 word;

	return read_target(target, &word, sizeof(word), address) && word == address;
}

static inline __attribute__((always_inline)) void
measure_ordinary_stack(void *target, struct stack_extent *extent, __u64 sp, __u64 thread_pointer,
		       const struct stack_landmarks *landmarks, const struct stack_limits *limits)
{
	__u64 end;

	if (landmarks->main_stack_top - sp < MAIN_STACK_REACH) {
		end = landmarks->main_stack_top;
	} else if (thread_pointer - sp < THREAD_STACK_REACH &&
		   is_thread_descriptor(target, thread_pointer)) {
		/* libc puts a thread's descriptor right above its stack. */
		end = thread_pointer;
	} else {
		/* A goroutine or a coroutine, whose mapping may be a whole heap. */
		end = sp + (limits->foreign_bytes ?: DEFAULT_FOREIGN_STACK_BYTES);
		extent->end_is_guessed = true;
	}
	set_extent(extent, sp, end, limits->max_bytes);
}

/* The stack pointer of the code that the outermost signal handler interrupted, or 0. */
static inline __attribute__((always_inline)) __u64
find_interrupted_sp(void *target, const struct stack_landmarks *landmarks)
{
	__u64 top = landmarks->signal_stack + landmarks->signal_stack_size;
	__u64 context = top & ~(__u64)(SIGNAL_CONTEXT_ALIGNMENT - 1);
	__u64 words[3]; /* a stack_t */

	for (int step = 0; step < SIGNAL_CONTEXT_SEARCH_STEPS; step++) {
		context -= SIGNAL_CONTEXT_ALIGNMENT;
		if (read_target(target, words, sizeof(words), context + SIGNAL_CONTEXT_STACK) &&
		    words[0] == landmarks->signal_stack && words[2] == landmarks->signal_stack_size)
			return read_target(target, words, sizeof(words[0]),
					   context + SIGNAL_CONTEXT_SP)
				       ? words[0]
				       : 0;
	}
	return 0;
}

/* Sets the extents of a record, which are zeroed, from its registers. */
static inline __attribute__((always_inline)) void
measure_stack(void *target, struct sample_record *record, const struct stack_landmarks *landmarks,
	      const struct stack_limits *limits)
{
	struct stack_extent *extent = record->extents;
	__u64 sp = record->registers[REGISTER_SP];

	if (sp - landmarks->signal_stack < landmarks->signal_stack_size) {
		set_extent(extent++, sp, landmarks->signal_stack + landmarks->signal_stack_size,
			   limits->max_bytes);
		sp = find_interrupted_sp(target, landmarks);
	}
	if (sp)
		measure_ordinary_stack(target, extent, sp, record->thread_pointer, landmarks,
				       limits);
}
