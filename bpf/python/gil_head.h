#pragma once

/* The GIL's head is its own account of who holds it, and is found from the futex of a thread that
 * waits for it, or from the state of one that holds it. User space shares this header; the includer
 * defines read_target(). */

#include "bpf/stack_extent.h"

/* From 3.7 on, these come right before the condition variable on which threads wait. */
struct gil_head {
	__u64 holder;
	__u64 is_locked;     /* in its lower half */
	__u64 switch_number; /* goes up whenever another thread takes it */
};

/* A condition variable has two futexes in one word. */
static inline __attribute__((always_inline)) __u64 futex_pair(__u64 futex)
{
	return futex & ~(sizeof(__u64) - 1);
}

/* False unless it is held. */
static inline __attribute__((always_inline)) bool read_gil_head(void *target, struct gil_head *gil,
								__u64 futex)
{
	__u64 address = futex_pair(futex) - GLIBC_CONDITION_FUTEX - sizeof(*gil);

	if (!read_target(target, gil, sizeof(*gil), address))
		return false;
	/* Where the futex is one word nearer, that finds the holder in the place of the flag. */
	if (gil->is_locked >= PAGE_BYTES &&
	    !read_target(target, gil, sizeof(*gil), address + sizeof(__u64)))
		return false;
	return (__u32)gil->is_locked == 1;
}

/* The count of switches of the GIL that a thread holds. 0 unless the head names that thread. */
static inline __attribute__((always_inline)) __u64
read_gil_switches(void *target, const struct gil_place *place,
		  const struct py_interpreter *interpreter, __u64 thread_state)
{
	__u64 address = place->address;
	struct gil_head gil;

	if (place->interpreter_offset) {
		if (!read_target(target, &address, sizeof(address),
				 thread_state + interpreter->layout.thread_interpreter) ||
		    !read_target(target, &address, sizeof(address),
				 address + place->interpreter_offset))
			return 0;
		address += place->head_offset;
	}
	if (!address || !read_target(target, &gil, sizeof(gil), address))
		return 0;
	return gil.holder == thread_state && (__u32)gil.is_locked == 1 ? gil.switch_number : 0;
}
