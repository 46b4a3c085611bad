#include "collect/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/zip.h"

#define MAX_STEPS 128

/* A path, followed one name at a time as far as its first regular file. */
struct walk {
	char done[PATH_MAX]; /* has no links */
	char rest[PATH_MAX];
	struct statx file;
	bool has_changed;
};

static uint64_t time_of(struct statx_timestamp time)
{
	return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int look_at(const struct source_view *view, const char *path, struct statx *status)
{
	AUTO_CLOSE int fd = identity_open_name(&view->identity, view->root_fd, path);

	return fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status)
		       ? -1
		       : take_fd(&fd);
}

/* A new entry changes both of a folder's times. A rename changes only one, and its new parent's.
 * A folder that is younger than the target tells nothing, since overlayfs makes its own copies. */
static bool was_moved(const struct statx *folder, const struct statx *parent, uint64_t since)
{
	return time_of(folder->stx_ctime) > since &&
	       time_of(folder->stx_ctime) != time_of(folder->stx_mtime) &&
	       time_of(parent->stx_mtime) > since &&
	       !(folder->stx_mask & STATX_BTIME && time_of(folder->stx_btime) > since);
}

/* Moves the first name of `rest` to the end of `done`. */
static bool take_name(struct walk *walk)
{
	const char *name = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(name, "/");
	size_t end = strlen(walk->done);

	if (!length || end + 1 + length >= sizeof(walk->done))
		return false;
	snprintf(walk->done + end, sizeof(walk->done) - end, "/%.*s", (int)length, name);
	memmove(walk->rest, name + length, strlen(name + length) + 1);
	return true;
}

/* Replaces the link at the end of `done` with what it says, at the start of `rest`. */
static bool follow_link(struct walk *walk, int fd)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(fd, "", target, sizeof(target));
	size_t rest_bytes = strlen(walk->rest) + 1;

	if (length <= 0 || (size_t)length + rest_bytes > sizeof(walk->rest))
		return false;
	memmove(walk->rest + length, walk->rest, rest_bytes);
	memcpy(walk->rest, target, (size_t)length);
	walk->done[*target == '/' ? 0 : base_name(walk->done) - walk->done - 1] = '\0';
	return true;
}

/* False unless it comes to a regular file. */
static bool walk_path(const struct source_view *view, const char *path, struct walk *walk)
{
	struct statx parent;
	AUTO_CLOSE int root = look_at(view, "/", &parent);

	*walk = (struct walk){ 0 };
	if (root < 0 || snprintf(walk->rest, sizeof(walk->rest), "%s", path) >= PATH_MAX)
		return false;
	for (int step = 0; step < MAX_STEPS && take_name(walk); step++) {
		AUTO_CLOSE int fd = look_at(view, walk->done, &walk->file);

		if (fd < 0)
			return false;
		if (S_ISDIR(walk->file.stx_mode)) {
			walk->has_changed |= was_moved(&walk->file, &parent, view->started_at);
			parent = walk->file;
			continue;
		}
		walk->has_changed |= time_of(walk->file.stx_ctime) > view->started_at;
		if (view->may_be_copy)
			walk->has_changed = time_of(walk->file.stx_mtime) > view->started_at;
		if (!S_ISLNK(walk->file.stx_mode))
			return S_ISREG(walk->file.stx_mode);
		if (!follow_link(walk, fd))
			return false;
	}
	return false;
}

/* Whether an open file is the one that the walk saw, and as it saw it. */
static bool is_still(int fd, const struct statx *seen)
{
	struct statx now;

	return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &now) == 0 &&
	       now.stx_ino == seen->stx_ino && time_of(now.stx_ctime) == time_of(seen->stx_ctime);
}

static bool was_built_since(const struct source_view *view, const char *built,
			    const struct statx *source)
{
	struct walk walk;

	return walk_path(view, built, &walk) && !walk.has_changed &&
	       time_of(walk.file.stx_mtime) >= time_of(source->stx_mtime);
}

static const char *extension_of(const char *path)
{
	return strrchr(base_name(path), '.') ?: "";
}

enum source_state source_file_read(const struct source_view *view, const char *path,
				   const char *built, char **bytes, size_t *size)
{
	struct walk walk;

	if (!walk_path(view, path, &walk) || (view->keeps_extension && !*walk.rest &&
					      !equals(extension_of(path), extension_of(walk.done))))
		return SOURCE_ABSENT;

	AUTO_CLOSE int fd = identity_open(&view->identity, view->root_fd, walk.done);
	if (fd < 0)
		return SOURCE_ABSENT;
	if (walk.has_changed || (built && !was_built_since(view, built, &walk.file)))
		return SOURCE_CHANGED;

	/* Python names a member of an archive as if that were a folder. */
	const char *member = walk.rest + strspn(walk.rest, "/");
	AUTO_FREE char *contents = *member ? zip_read_member(fd, member, MAX_SOURCE_BYTES, size)
					   : read_all(fd, MAX_SOURCE_BYTES + 1, size);
	if (!contents)
		return errno == EFBIG ? SOURCE_TOO_COSTLY : SOURCE_ABSENT;
	if (*size > MAX_SOURCE_BYTES)
		return SOURCE_TOO_COSTLY;
	if (!is_still(fd, &walk.file))
		return SOURCE_CHANGED;
	*bytes = TAKE(contents);
	return SOURCE_READ;
}
