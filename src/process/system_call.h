#pragma once

/* Says which system call a thread is in, what it waits on, and for how long. */

#include <fcntl.h>

#include "bpf/records.h"
#include "process/descriptor.h"
#include "process/memory.h"

enum call_timeout {
	TIMEOUT_UNKNOWN, /* the call's arguments do not say */
	TIMEOUT_NONE,
	TIMEOUT_DEADLINE, /* there is one, and its length is not known */
	TIMEOUT_LENGTH,
};

#define MAX_LISTED_DESCRIPTORS 4

enum call_need {
	NEEDS_OTHER,
	NEEDS_DESCRIPTORS, /* any one of them to be ready; all that it waits on are listed */
	NEEDS_CHILD,
	NEEDS_FLOCK,
	NEEDS_PROCESS_RANGE, /* a lock of fcntl(), which a process owns */
	NEEDS_OPEN_FILE_RANGE,
};

struct needed_descriptor {
	int fd;
	bool is_for_writing; /* of a file lock: it is exclusive */
};

/* What another process could do to end a call. */
struct call_needs {
	enum call_need kind;
	struct needed_descriptor descriptors[MAX_LISTED_DESCRIPTORS];
	size_t descriptor_count;
	pid_t child; /* in the caller's PID namespace; 0 for any */
	struct flock range;
};

/* A system call that a thread is in. */
struct system_call {
	char name[32]; /* empty if it is in none */
	char *object;  /* what it waits on, as the target's raw bytes; NULL if unknown */
	enum call_timeout timeout;
	uint64_t timeout_ns;   /* for TIMEOUT_LENGTH: all of it, not what is left */
	bool stores_time_left; /* once it is interrupted, in place of its timeout */
	struct call_needs needs;
};

/* Fills a zeroed call. With a NULL memory and namer it gives only the name. Otherwise it reads from
 * the target, and belongs in a worker. */
void system_call_describe(const struct thread_detail *thread, const struct memory *memory,
			  struct descriptor_namer *namer, struct system_call *call);
