#pragma once

/* Whom a sleeping thread waits for. What is not known is left out, and never guessed. */

#include <sys/types.h>

#include "base/vector.h"
#include "bpf/records.h"

enum wait_kind {
	WAIT_NONE,
	WAIT_LOCK,
	WAIT_THREAD,
	WAIT_PROCESS,
	WAIT_PIPE,
	WAIT_FILE_LOCK,
};

/* A process that could end a wait. */
struct wait_peer {
	pid_t pid;
	int fd; /* its end of the pipe, or its hold on the file; -1 for a child */
	char name[TASK_NAME_BYTES];
};

/* A zeroed one is no wait. */
struct thread_wait {
	enum wait_kind kind;
	const char *noun; /* for a lock, such as "RLock", "mutex" or "import lock" */
	char *name;       /* of the lock's variable or module, as the target's bytes; may be NULL */
	uint64_t address; /* of a lock */
	char *taken_file; /* where the owner's `with` statement is; NULL if unknown */
	uint32_t taken_line;
	uint32_t taker_line; /* where the function with that statement begins */

	/* The owner, the joined thread, the child or the other end, by stacktap's own ids. Each is
	 * 0 if unknown. With only `pid`, any thread of that process may end the wait. */
	pid_t pid;
	pid_t tid;
	bool has_ended; /* the lock's owner is none of the process's threads, as after a fork */

	/* For children, pipes and file locks. `pid` is set if there is just one. */
	VECTOR(struct wait_peer) peers;
	bool is_pipe_full; /* else it is empty */

	/* Nobody else can end it, and it has no timeout. Only such waits make a deadlock. */
	bool is_binding;
};

/* NULL if that process is none of its peers. */
static inline const struct wait_peer *thread_wait_find_peer(const struct thread_wait *wait,
							    pid_t pid)
{
	vector_for_each(peer, &wait->peers) {
		if (peer->pid == pid)
			return peer;
	}
	return NULL;
}
