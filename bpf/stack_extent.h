#pragma once

/* A stack extent is the part of a thread's C stack that is in use. User space shares this header;
 * the includer defines read_target(). */

#include "bpf/arch/threads.h"

/* How far below a landmark the stack pointer can be and still belong to its stack. */
#define MAIN_STACK_REACH (1ULL << 30)
#define THREAD_STACK_REACH (256ULL << 20)

struct stack_limits {
	__u64 max_bytes;
	__u64 foreign_bytes;
};

static inline __attribute__((always_inline)) void set_extent(struct stack_extent *extent, __u64 sp,
							     __u64 end, __u64 max_bytes)
{
	__u64 size = end - sp + RED_ZONE_BYTES;

	extent->start = sp - RED_ZONE_BYTES;
	extent->size = size < max_bytes ? size : max_bytes;
}

static inline __attribute__((always_inline)) void
measure_ordinary_stack(void *target, struct stack_extent *extent, __u64 sp, __u64 thread_pointer,
		       const struct stack_landmarks *landmarks, const struct stack_limits *limits)
{
	__u64 end;

	if (landmarks->main_stack_top - sp < MAIN_STACK_REACH) {
		end = landmarks->main_stack_top;
	} else if (thread_pointer - sp < THREAD_STACK_REACH &&
		   is_c_library_thread(target, thread_pointer)) {
		/* libc puts a thread's descriptor right above its stack. */
		end = thread_pointer & ~(__u64)THREAD_POINTER_IS_ROUGH;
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
	__u64 context = (top - SIGNAL_CONTEXT_LEAST_DEPTH) & ~(__u64)(SIGNAL_CONTEXT_ALIGNMENT - 1);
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

/* Where `m` has its current goroutine from Go 1.25 on. Before that it was one word further. */
#define GO_CURRENT_ROUTINE_OFFSET 184

static inline __attribute__((always_inline)) bool read_current_routine(void *target, __u64 machine,
								       struct go_routine *routine)
{
	__u64 candidates[2];

	if (!read_target(target, candidates, sizeof(candidates),
			 machine + GO_CURRENT_ROUTINE_OFFSET))
		return false;
	for (int i = 0; i < 2; i++) {
		if (candidates[i] &&
		    read_target(target, routine, sizeof(*routine), candidates[i]) &&
		    routine->machine == machine)
			return true;
	}
	return false;
}

/* Go collects garbage, and calls the vDSO, on a system stack. The callers are then on the
 * goroutine's own stack. */
static inline __attribute__((always_inline)) void
measure_left_goroutine(void *target, struct stack_extent *extent,
		       const struct sample_record *record, __u64 max_bytes)
{
	__u64 address = find_routine(target, record);
	__u64 sp = record->registers[REGISTER_SP];
	struct go_routine routine;
	__u64 word;

	if (!address || !read_target(target, &routine, sizeof(routine), address) ||
	    !read_target(target, &word, sizeof(word), routine.machine))
		return;

	/* `m` begins with the `g` of its system stack. A call of the vDSO leaves `g` as it was. */
	if (word == address) {
		if (!read_current_routine(target, routine.machine, &routine))
			return;
		sp = routine.parked_sp;
	} else if (sp < routine.stack_low || sp >= routine.stack_high) {
		sp = routine.stack_low + RED_ZONE_BYTES;
	} else {
		return;
	}
	if (sp >= routine.stack_low && sp < routine.stack_high &&
	    routine.stack_high - routine.stack_low <= MAIN_STACK_REACH)
		set_extent(extent, sp, routine.stack_high, max_bytes);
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
	} else {
		measure_left_goroutine(target, extent + 1, record, limits->max_bytes);
	}
	if (sp)
		measure_ordinary_stack(target, extent, sp, record->thread_pointer, landmarks,
				       limits);
}
