#pragma once

/* What a Python thread that sleeps on a futex is waiting for, and the owner that this records. */

#include "python/locks/lock_frame.h"

enum awaited_kind {
	AWAITED_UNKNOWN,
	AWAITED_NOTICE, /* from any thread, as in Condition.wait() */
	AWAITED_LOCK,
	AWAITED_THREAD,
};

struct awaited {
	enum awaited_kind kind;
	const char *noun;
	uint64_t lock;     /* as in struct with_block */
	uint64_t address;  /* of the lock in the target */
	uint64_t module;   /* the name of the one that is being imported, or 0 */
	uint64_t ident;    /* of the owner or of the joined thread, or 0 */
	bool is_anonymous; /* the lock records no owner, so `with` blocks must tell */
	bool is_held;
};

struct python_sleep {
	uint64_t futex;
	uint64_t stack_pointer;
	uint64_t thread_state;
};

/* `frame` is the thread's innermost. */
struct awaited awaited_find(struct lock_reader *reader, const struct python_sleep *sleep,
			    const struct lock_frame *frame);
