#include "process/file_opening.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"

#define OVERLAY_LAYER_BITS 16

struct open_job {
	struct opening base;
	pid_t tid;
	uint64_t time;
	struct mapping_change mapping;
	int known_root_fd;
	char path[];
};

static void open_root(struct open_job *open_job)
{
	struct opened_file *result = &open_job->base.result;
	struct statx status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", open_job->tid);
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
			    &status) != 0)
		return;
	result->root = (struct root_identity){ status.stx_mnt_id, status.stx_ino };
	result->root_fd = take_fd(&fd);
}

static bool changed_since(const struct stat *status, uint64_t monotonic_time)
{
	uint64_t then = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - monotonic_time);

	return (uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec > then;
}

static bool has_stable_numbers(long type)
{
	return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == TMPFS_MAGIC ||
	       type == OVERLAYFS_SUPER_MAGIC || type == SQUASHFS_MAGIC ||
	       type == EROFS_SUPER_MAGIC_V1 || type == F2FS_SUPER_MAGIC;
}

static bool has_mapped_path(const struct open_job *open_job, int fd)
{
	char path[PATH_MAX] = "";
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) > 0 && ends_with(path, open_job->path);
}

/* A mapping may show the numbers of the layer's file, while the overlay reports the layer in the
 * top bits, or for a file that was copied up, the original's number. */
static bool is_mapped_overlay_file(const struct open_job *open_job, int fd, bool found_by_path)
{
	const struct stat *status = &open_job->base.result.status;

	if ((status->st_ino ^ open_job->mapping.inode) << OVERLAY_LAYER_BITS == 0)
		return true;
	return !found_by_path && has_mapped_path(open_job, fd) &&
	       !changed_since(status, open_job->time);
}

static bool is_mapped_file(const struct open_job *open_job, int fd, long type, bool found_by_path)
{
	const struct stat *status = &open_job->base.result.status;

	/* It may have inherited a deleted file's inode number. */
	if (found_by_path && changed_since(status, open_job->time))
		return false;
	if (type == OVERLAYFS_SUPER_MAGIC)
		return is_mapped_overlay_file(open_job, fd, found_by_path);
	/* On btrfs and its like, a mapping shows another device than its file does. */
	return status->st_ino == open_job->mapping.inode &&
	       (!found_by_path || !has_stable_numbers(type) ||
		status->st_dev == open_job->mapping.device);
}

/* Takes `candidate`. */
static bool accept(struct open_job *open_job, int candidate, bool found_by_path)
{
	struct opened_file *result = &open_job->base.result;
	AUTO_CLOSE int fd = candidate;

	if (fd < 0 || fstat(fd, &result->status) != 0) {
		result->error = errno;
		return false;
	}

	long type = file_system_of(fd);
	if (!is_mapped_file(open_job, fd, type, found_by_path)) {
		result->error = ESTALE;
		return false;
	}
	result->is_remote = !file_is_local(fd);
	result->can_be_recalled = !result->is_remote && has_stable_numbers(type) &&
				  result->status.st_dev == open_job->mapping.device &&
				  result->status.st_ino == open_job->mapping.inode;
	result->fd = take_fd(&fd);
	return true;
}

/* The program may be on a file system that does not answer. */
static bool is_main_program(const struct open_job *open_job)
{
	const struct stat *status = &open_job->base.result.status;
	struct statx program;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", open_job->tid);
	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &program) == 0 &&
	       makedev(program.stx_dev_major, program.stx_dev_minor) == status->st_dev &&
	       program.stx_ino == status->st_ino;
}

/* The file is kept only if it is the one that the process has mapped. */
static int open_by_path(const struct open_job *open_job, int root_fd)
{
	return identity_open(&identity_of_stacktap, root_fd, open_job->path);
}

/* The link is gone if the mapping was split or removed since. The path is relative to the process's
 * root in a change, but to ours in /proc, as for a chroot. */
static bool open_file(struct open_job *open_job)
{
	const struct mapping_change *mapping = &open_job->mapping;
	const struct mapping_origin *origin = &mapping->origin;
	struct opened_file *result = &open_job->base.result;
	char link[80];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, open_job->tid,
		 origin->end ? origin->start : mapping->start, origin->end ?: mapping->end);
	if (accept(open_job, open_regular(link), false))
		return true;

	int link_error = result->error;
	int root_fd = result->root_fd >= 0 ? result->root_fd : open_job->known_root_fd;
	if (accept(open_job, open_by_path(open_job, root_fd), true))
		return true;

	int path_error = result->error;
	AUTO_CLOSE int own_root_fd = open("/", O_PATH | O_CLOEXEC);
	if (accept(open_job, open_by_path(open_job, own_root_fd), true) &&
	    result->status.st_dev == mapping->device)
		return true;
	close_if_open(take_fd(&result->fd));
	result->error = link_error == ENOENT && root_fd >= 0 ? path_error : link_error;
	return false;
}

bool path_is_of_memory(const char *path)
{
	return starts_with(path, "/memfd:") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/SYSV") || starts_with(path, "/anon_hugepage") || *path != '/';
}

static void run_open(struct job *job)
{
	struct open_job *open_job = (struct open_job *)job;
	struct mapping_change *mapping = &open_job->mapping;
	struct opened_file *result = &open_job->base.result;
	struct memory memory = memory_of(open_job->tid);

	open_root(open_job);
	if (!mapping->inode)
		return;
	if (!open_file(open_job)) {
		result->is_generated = mapping->origin.end || result->error == EINVAL ||
				       path_is_of_memory(open_job->path);
		return;
	}
	if (mapping->origin.end && !code_layout_is_copy(result->fd, &memory, mapping)) {
		close(take_fd(&result->fd));
		result->is_generated = true;
		return;
	}
	result->file_offset = mapping->file_offset;
	result->image = code_layout_find_image(result->fd, mapping->file_offset,
					       !path_is_of_memory(open_job->path));
	result->is_executable = !result->image.start && is_main_program(open_job);
	if (!identity_read(open_job->tid, &result->user))
		result->user = identity_of_owner(&result->status);
}

static void free_open_job(struct job *job)
{
	struct open_job *open_job = (struct open_job *)job;

	close_if_open(open_job->known_root_fd);
	close_if_open(open_job->base.result.fd);
	close_if_open(open_job->base.result.root_fd);
	free(job);
}

struct opening *opening_new(const struct process_change *change, int known_root_fd)
{
	size_t path_size = strlen(change->mapping.path) + 1;
	struct open_job *open_job = calloc(1, sizeof(*open_job) + path_size);

	if (!open_job)
		return NULL;
	open_job->base = (struct opening){
		.job = { run_open, free_open_job },
		.result = { .fd = -1, .root_fd = -1, .file_offset = change->mapping.file_offset },
	};
	open_job->tid = change->tid;
	open_job->time = change->time;
	open_job->mapping = change->mapping;
	open_job->known_root_fd = fcntl(known_root_fd, F_DUPFD_CLOEXEC, 0);
	memcpy(open_job->path, change->mapping.path, path_size);
	return &open_job->base;
}
