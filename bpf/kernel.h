#pragma once

/* The programs are compiled twice. The plain build does without what a kernel before 6.1 may
 * lack, since a verifier refuses some of that even in code that never runs. This is what the two
 * do differently, apart from the way into the ring and the calls of the Python walker. */

#include "bpf/maps.h"

#ifdef PLAIN_BUILD

#define IS_PLAIN_BUILD true

/* The verifier takes the current task for a mere number, so a helper reads through it. */
#define FIELD(object, member) BPF_CORE_READ(object, member)
#define BIT_FIELD(object, member) BPF_CORE_READ_BITFIELD_PROBED(object, member)

/* The verifier goes through every round, so the limit must be small. */
#define REPEAT(limit, step, context) \
	_Pragma("nounroll") for (__u32 index = 0; index < (limit) && !step(index, context); index++)

static __always_inline struct task_struct *current_task(void)
{
	return (void *)bpf_get_current_task();
}

#else

#define IS_PLAIN_BUILD false
#define FIELD(object, member) ((object)->member)
#define BIT_FIELD(object, member) BPF_CORE_READ_BITFIELD(object, member)
#define REPEAT(limit, step, context) bpf_loop(limit, step, context, 0)

static __always_inline struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

#endif

/* The only atomic operation that Linux 5.10 has, and arm64 before 5.18. It gives no result. */
#define ADD_ATOMICALLY(counter, amount)                                      \
	do {                                                                 \
		barrier();                                                   \
		(void)__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED); \
		barrier();                                                   \
	} while (0)
