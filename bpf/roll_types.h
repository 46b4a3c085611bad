#pragma once

/* A roll lists a process's Python threads at the moment of a pool thread's sample. Each that has
 * run since the last roll answers with a sample record of its own, which precedes that sample. */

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

/* What user space has found a thread to be. */
enum thread_kind {
	THREAD_UNJUDGED,
	THREAD_OF_POOL,
	THREAD_OF_NO_POOL,
};

#define THREAD_KIND_BITS 2

/* The value of a thread's slot of `thread_kinds`. The space keeps it from a later thread that has
 * the same id. */
static inline __u64 thread_kind_mark(__u64 space, __u32 tid, enum thread_kind kind)
{
	return (space + tid) << THREAD_KIND_BITS | kind;
}
