#pragma once

/* Whether a descriptor holds a lock that stands in the way of a request. This asks each descriptor,
 * since /proc/locks holds up all locking on the machine while it is read, and names the process
 * that took a lock, which may have passed it on and ended. */

#include "process/open_files.h"
#include "process/system_call.h"

struct lock_request {
	enum call_need kind;
	bool is_exclusive;
	pid_t pid;
	int64_t first; /* the bytes, both included */
	int64_t last;
	char *own_locks; /* the kernel's text about the requesting descriptor */
};

/* `file` is the descriptor that process `pid` waits on. False if that has gone. */
bool lock_request_read(pid_t pid, const struct open_file *file, const struct call_needs *needs,
		       struct lock_request *request);

bool lock_request_is_blocked_by(const struct lock_request *request, const struct open_file *other);

void lock_request_clear(struct lock_request *request);
