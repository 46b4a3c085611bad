#pragma once

/* The only way to open a path under a target's root. It takes the identity whose rights apply, so
 * that a path which a target names gains nothing from stacktap's. */

#include <sys/stat.h>

#include "base/error.h"

#define MAX_IDENTITY_GROUPS 256

/* What decides which files a process may read. It holds no pointers. A zeroed one opens nothing. */
struct identity {
	bool is_known;
	bool may_read_anything; /* it has the capability, in this user namespace */
	uid_t user;
	gid_t group;
	uint32_t group_count;
	gid_t groups[MAX_IDENTITY_GROUPS];
};

/* A target's view of the file system: its root directory, and its rights. */
struct file_access {
	int root_fd; /* -1 if unknown */
	struct identity user;
};

/* stacktap's own rights. They are for a path that no target chose, and for a file that is used only
 * once it has proved to be the target's. */
extern const struct identity identity_of_stacktap;

/* False if the process is gone. */
bool identity_read(pid_t pid, struct identity *identity);

bool identity_equals(const struct identity *left, const struct identity *right);

/* Without capabilities and further groups. */
static inline struct identity identity_of_user(uid_t user, gid_t group)
{
	return (struct identity){ .is_known = true, .user = user, .group = group };
}

static inline struct identity identity_of_owner(const struct stat *file)
{
	return file->st_uid ? identity_of_user(file->st_uid, file->st_gid) : identity_of_stacktap;
}

/* Opens a regular file as reopen_if_regular() does, as if `root_fd` were the root directory, and
 * only if that identity could do it. It changes the calling thread's credentials for a moment. */
__attribute__((nonnull)) int identity_open(const struct identity *identity, int root_fd,
					   const char *path);

/* Likewise opens a directory, for listing. */
__attribute__((nonnull)) int identity_open_directory(const struct identity *identity, int root_fd,
						     const char *path);

/* Likewise gives an O_PATH descriptor of whatever has that name, even a link, for its status. */
__attribute__((nonnull)) int identity_open_name(const struct identity *identity, int root_fd,
						const char *path);

/* Fails if a sandbox refuses the system call that these need. */
MUST_USE struct error *identity_check_opening(void);
