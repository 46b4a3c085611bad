#pragma once

/* Opens the very file behind a running process's mapping, also if it was deleted or is in a
 * container. */

#include <sys/stat.h>

#include "capture/change_queue.h"
#include "process/identity.h"
#include "process/worker.h"

/* What a worker found out about a mapped file. The descriptors are -1 where opening failed. */
struct opened_file {
	int fd;
	int error;
	struct stat status;
	bool is_executable;
	struct identity user; /* the process's or, if that has gone, the file's owner's */
	bool can_be_recalled; /* the mapping's numbers identify it, and fstat() will not block */
	int root_fd;
	struct root_identity {
		uint64_t mount;
		uint64_t inode;
	} root;
};

/* Opens the file of an CHANGE_MAP, if it has one, and its process's root directory.
 * `known_root_fd`, or -1, serves if the process is gone. False if the worker did not finish in
 * time. */
bool open_mapped_file(struct worker **worker, uint64_t timeout_ns,
		      const struct process_change *change, int known_root_fd,
		      struct opened_file *out);
