#pragma once

/* The x86-64 side of bpf/arch/threads.h. The thread pointer leads to the thread's descriptor. */

/* Where the nearest thread-local variable of a program is, and the way to the others. */
#define FIRST_THREAD_LOCAL (-8)
#define THREAD_LOCAL_STEP (-8)

#define GO_ROUTINE_REGISTER REGISTER_R14

static inline __attribute__((always_inline)) __u64 thread_id_of(void *target, __u64 thread_pointer,
								void *room)
{
	(void)target;
	(void)room;
	return thread_pointer;
}

/* A C library's thread descriptor starts with its own address. Go's thread pointer, which leads
 * into the heap among the stacks of goroutines, does not. */
static inline __attribute__((always_inline)) bool is_c_library_thread(void *target,
								      __u64 thread_pointer)
{
	__u64 word;

	return read_target(target, &word, sizeof(word), thread_pointer) && word == thread_pointer;
}

static inline __s64 interrupted_call(void *target, const struct sample_record *record)
{
	(void)target;
	(void)record;
	return -1;
}

/* Go keeps its `g` below the thread pointer, and in a register except while foreign code runs. One
 * read rules out a thread of any other program, whose thread pointer points to itself. */
static inline __attribute__((always_inline)) __u64 find_routine(void *target,
								const struct sample_record *record)
{
	__u64 words[2];

	if (!record->thread_pointer ||
	    !read_target(target, words, sizeof(words), record->thread_pointer + FIRST_THREAD_LOCAL))
		return 0;
	return words[0] == record->registers[GO_ROUTINE_REGISTER] ||
			       words[1] != record->thread_pointer
		       ? words[0]
		       : 0;
}
