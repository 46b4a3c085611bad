#pragma once

/* A roll lists a process's Python threads at the moment of a pool thread's sample. Each that has
 * run since the last roll answers with a sample record of its own, which precedes that sample. A
 * thread of another pool is listed too while it calls back into Python. */

#include <linux/types.h>

#define MAX_ROLL_THREADS 256
#define MAX_ROLL_ANSWERS 16
#define THREAD_MARK_SLOTS 8192

enum roll_part {
	ROLL_NONE,
	ROLL_WHOLE,  /* every Python thread is listed, and its last answer still holds */
	ROLL_BROKEN, /* there were too many, or one moved while it was read */
	ROLL_ANSWER, /* the record is no sample of its thread's time */
};

struct roll_head {
	__u32 part;
	__u32 count; /* of the thread ids that follow the record */
};

/* A bit for each kind of pool. A thread's "home" is the pool that it belongs to, or 0. */
typedef __u16 pool_set;

/* The value of a thread's slot of `thread_homes`, once user space has judged the thread. The space
 * keeps it from a later thread that has the same id. */
static inline __u64 thread_home_mark(__u64 space, __u32 tid, pool_set home)
{
	return (space + tid) << 8 * sizeof(home) | home;
}
