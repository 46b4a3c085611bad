#pragma once

/* Says which system call a thread is in, what it waits on, and for how long. */

#include "bpf/records.h"
#include "process/descriptor.h"
#include "process/memory.h"

enum call_timeout {
	TIMEOUT_UNKNOWN, /* the call's arguments do not say */
	TIMEOUT_NONE,
	TIMEOUT_DEADLINE, /* there is one, and its length is not known */
	TIMEOUT_LENGTH,
};

/* A system call that a thread is in. */
struct system_call {
	char name[32]; /* empty if it is in none */
	char *object;  /* what it waits on, as the target's raw bytes; NULL if unknown */
	enum call_timeout timeout;
	uint64_t timeout_ns; /* for TIMEOUT_LENGTH: all of it, not what is left */
};

/* Fills a zeroed call. With a NULL memory and namer it gives only the name. Otherwise it reads from
 * the target, and belongs in a worker. */
void system_call_describe(const struct thread_detail *thread, const struct memory *memory,
			  struct descriptor_namer *namer, struct system_call *call);
