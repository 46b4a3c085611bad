#pragma once

/* Opens the very file behind a running process's mapping, also if it was deleted or is in a
 * container. */

#include <sys/stat.h>

#include "process/code_layout.h"
#include "process/identity.h"
#include "process/worker.h"

/* What a job found out about a mapped file. The descriptors are -1 where opening failed. */
struct opened_file {
	int fd;
	int error;
	struct stat status;
	bool is_executable;
	bool is_remote;       /* not file_is_local() */
	bool is_generated;    /* the memory has no file that could hold an image */
	struct identity user; /* the process's or, if that has gone, the file's owner's */
	bool can_be_recalled; /* the mapping's numbers identify it, and fstat() will not block */
	struct image_place image;
	uint64_t file_offset; /* of the mapping; found out for one that has an origin */
	int root_fd;
	struct root_identity {
		uint64_t mount;
		uint64_t inode;
	} root;
};

/* A job that opens a file. Discarding it closes what is still in its result. */
struct opening {
	struct job job;
	struct opened_file result;
};

/* For the file of a CHANGE_MAP, if it has one, and its process's root directory. `known_root_fd`,
 * or -1, serves if the process is gone. NULL without memory. */
struct opening *opening_new(const struct process_change *change, int known_root_fd);

/* Whether a mapped file is memory that a JIT compiler shares, or that was written in order to be
 * loaded. */
bool path_is_of_memory(const char *path);
