#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#define MAX_LINKS 40 /* as in the kernel */

struct walk {
	struct destination *at;
	char rest[PATH_MAX]; /* what is left of the path */
	unsigned links;
	uid_t stranger; /* who owns a link that chose the file itself; 0 if nobody untrusted */
};

static const char *cure_for(int code)
{
	switch (code) {
	case ENOENT:
	case ENOTDIR:
		return "create the directory, or choose another path";
	case EISDIR:
		return "name a file inside it";
	case EACCES:
	case EPERM:
	case EROFS:
		return "choose a place where you can write";
	case ENOSPC:
	case EDQUOT:
		return "free some space, or write to another file system";
	case EFBIG:
		return "raise the limit on file size (ulimit -f)";
	default:
		return "choose another path";
	}
}

struct error *destination_error(int code)
{
	char text[128];

	return error_new(code, cure_for(code), "%s", strerror_r(code, text, sizeof(text)));
}

static bool is_trusted(uid_t user)
{
	return user == 0 || user == geteuid();
}

bool destination_is_planted(const struct destination *destination, const struct stat *entry)
{
	const struct stat *directory = &destination->directory_status;

	return (directory->st_mode & (S_IWGRP | S_IWOTH)) && !is_trusted(entry->st_uid) &&
	       entry->st_uid != directory->st_uid;
}

static struct error *enter(struct destination *at, const char *name, int flags)
{
	int fd = openat(at->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (fd < 0)
		return destination_error(errno);
	if (at->directory >= 0)
		close(at->directory);
	at->directory = fd;
	return fstat(fd, &at->directory_status) == 0 ? NULL : destination_error(errno);
}

static bool is_in_proc(const struct destination *at)
{
	struct statfs file_system;

	return fstatfs(at->directory, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

/* Moves the next name from the path to the destination, and gives that entry as a descriptor. */
static struct error *take_name(struct walk *walk, int *entry)
{
	struct destination *at = walk->at;
	const char *name = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(name, "/");

	if (length == 0)
		return destination_error(EISDIR);
	if (length > NAME_MAX)
		return destination_error(ENAMETOOLONG);
	*(char *)mempcpy(at->name, name, length) = '\0';
	memmove(walk->rest, name + length, strlen(name + length) + 1);

	*entry = openat(at->directory, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	at->exists = *entry >= 0 && fstat(*entry, &at->status) == 0;
	return at->exists || errno == ENOENT ? NULL : destination_error(errno);
}

static struct error *refuse_link(uid_t owner)
{
	return error_new(EACCES, "give the path that the link leads to, if you mean that",
			 "it goes through a symbolic link of another user (uid %u)", owner);
}

static struct error *follow_link(struct walk *walk, int link)
{
	struct destination *at = walk->at;
	char target[PATH_MAX];

	if (destination_is_planted(at, &at->status))
		return refuse_link(at->status.st_uid);
	if (!*walk->rest && !is_trusted(at->status.st_uid)) {
		if (walk->stranger && walk->stranger != at->status.st_uid)
			return refuse_link(walk->stranger);
		walk->stranger = at->status.st_uid;
	}
	if (++walk->links > MAX_LINKS)
		return destination_error(ELOOP);

	ssize_t length = readlinkat(link, "", target, sizeof(target));
	if (length < 0)
		return destination_error(errno);

	size_t rest_size = strlen(walk->rest) + 1;
	if ((size_t)length + rest_size > sizeof(walk->rest))
		return destination_error(ENAMETOOLONG);
	memmove(walk->rest + length, walk->rest, rest_size);
	memcpy(walk->rest, target, (size_t)length);
	return walk->rest[0] == '/' ? enter(at, "/", 0) : NULL;
}

static struct error *walk_path(struct walk *walk)
{
	struct destination *at = walk->at;

	TRY(enter(at, walk->rest[0] == '/' ? "/" : ".", 0));
	for (;;) {
		AUTO_CLOSE int entry = -1;

		TRY(take_name(walk, &entry));

		bool is_link = at->exists && S_ISLNK(at->status.st_mode);
		/* Only the kernel can follow the links in /proc. */
		if (is_link && !is_in_proc(at))
			TRY(follow_link(walk, entry));
		else if (*walk->rest)
			TRY(enter(at, at->name, is_link ? 0 : O_NOFOLLOW));
		else
			return NULL;
	}
}

static struct error *check_end(const struct walk *walk)
{
	const struct destination *at = walk->at;
	bool is_harmless = at->exists && S_ISCHR(at->status.st_mode) && equals(at->name, "null");

	/* Another user's link may pick a file only where that user is in charge anyway. */
	if (walk->stranger && walk->stranger != at->directory_status.st_uid && !is_harmless)
		return refuse_link(walk->stranger);
	if (at->exists && S_ISDIR(at->status.st_mode))
		return destination_error(EISDIR);
	if (at->exists && S_ISFIFO(at->status.st_mode) && destination_is_planted(at, &at->status))
		return error_new(EACCES, "make the pipe in a directory that is not shared",
				 "it is a pipe of another user (uid %u) in a shared directory",
				 at->status.st_uid);
	return NULL;
}

struct error *destination_find(const char *path, struct destination *destination)
{
	struct destination found = { .directory = AT_FDCWD };
	struct walk walk = { .at = &found };

	if (!*path)
		return error_new(EINVAL, "name a file, or - for standard output",
				 "the name is empty");
	if (strlen(path) >= sizeof(walk.rest))
		return destination_error(ENAMETOOLONG);
	snprintf(walk.rest, sizeof(walk.rest), "%s", path);

	struct error *error = walk_path(&walk) ?: check_end(&walk);
	if (!error)
		*destination = found;
	else if (found.directory >= 0)
		close(found.directory);
	return error;
}
