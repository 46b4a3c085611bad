#pragma once

/* Opens files with a target's own rights, so that a path which it names gains nothing from
 * stacktap's. */

#include <sys/stat.h>

#include "base/util.h"

#define MAX_IDENTITY_GROUPS 256

/* What decides which files a process may read. It holds no pointers. */
struct identity {
	uid_t user;
	gid_t group;
	uint32_t group_count;
	gid_t groups[MAX_IDENTITY_GROUPS];
	bool may_read_anything; /* it has the capability, in this user namespace */
};

/* False if the process is gone. */
bool identity_read(pid_t pid, struct identity *identity);

static inline struct identity identity_of_owner(const struct stat *file)
{
	return (struct identity){ file->st_uid, file->st_gid,
				  .may_read_anything = file->st_uid == 0 };
}

/* open_in_root(), but only if that identity could do it: a process can name any path as its source
 * file. It changes the calling thread's credentials for a moment. */
int identity_open(const struct identity *identity, int root_fd, const char *path);

/* Likewise gives an O_PATH descriptor of whatever has that name, even a link, for its status. */
int identity_open_name(const struct identity *identity, int root_fd, const char *path);
