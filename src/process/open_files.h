#pragma once

/* Which processes have a pipe or a file open. The kernel keeps no such list, so this goes through
 * every process's descriptors. It opens none of the files, but it belongs in a worker. */

#include <sys/types.h>

#include "base/table.h"
#include "base/vector.h"

/* What one descriptor is open on. */
struct open_file {
	uint64_t device; /* 0 for a pipe without a name */
	uint64_t inode;
	uint64_t size;
	pid_t pid;
	pid_t tid; /* the thread under which /proc shows it */
	int fd;
	bool is_pipe;
};

/* A zeroed one is empty. */
struct open_files {
	struct table names;            /* of the files that are asked about */
	VECTOR(struct open_file) list; /* those, and all pipes; by file and then by process */
	size_t read_count;             /* of descriptors, in all listings */
	bool is_listed;
	bool is_cut;
	uint64_t last_hidden_start; /* of the youngest process whose descriptors were refused */
};

/* False unless the descriptor is open on a pipe, or on something with a path. */
bool open_file_identify(pid_t tid, int fd, struct open_file *file);

/* Has the listing include a file, as it does all pipes without a name. False if that would cost too
 * much. What open_files_find() gave is void afterwards. */
bool open_files_want(struct open_files *files, const struct open_file *file);

/* Gives the number of descriptors that are open on the same file, and the first in `first`. The
 * first call makes the listing, beginning with the processes whose ids are nearest to the file's.
 */
size_t open_files_find(struct open_files *files, const struct open_file *file,
		       const struct open_file **first);

/* Whether the listing has all that may share a descriptor with this process. One that is older, as
 * the first process of a sandbox is, cannot have inherited from it, and so may be missing. */
bool open_files_cover(const struct open_files *files, pid_t pid);

/* Whether a descriptor was opened for writing, or else for reading. */
bool open_file_allows(const struct open_file *file, bool writing);

/* The text of its file in /proc/PID/fdinfo, for the caller to free; NULL if it is closed. */
char *descriptor_read_facts(pid_t pid, int fd);

bool descriptor_is_nonblocking(pid_t pid, int fd);

void open_files_clear(struct open_files *files);
