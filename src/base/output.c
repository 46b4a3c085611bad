#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#include "base/apart.h"
#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"

struct output {
	char *description; /* for messages */
	struct destination destination;
	bool is_in_place; /* a pipe, device or inherited descriptor: nothing can be taken back */
	bool is_on_fuse;
	int fd;
	char temporary_name[sizeof(".stacktap-.tmp") + 16]; /* empty while no such file exists */
	FILE *stream;
	const char *unwritten;
	size_t unwritten_size;
	int write_error;
	uid_t user;
	gid_t group;
};

/* Functions here that return int give 0 or an errno value. */

static void choose_temporary_name(struct output *output)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = monotonic_ns();
	snprintf(output->temporary_name, sizeof(output->temporary_name),
		 ".stacktap-%016" PRIx64 ".tmp", number);
}

static void remove_temporary_name(struct output *output)
{
	if (*output->temporary_name)
		unlinkat(output->destination.directory, output->temporary_name, 0);
	*output->temporary_name = '\0';
}

/* No more open than the file that it replaces, even for a moment. */
static mode_t creation_mode(const struct output *output)
{
	const struct destination *at = &output->destination;

	return at->exists ? at->status.st_mode & DEFFILEMODE : DEFFILEMODE;
}

static int create_named(struct output *output)
{
	choose_temporary_name(output);
	output->fd = openat(output->destination.directory, output->temporary_name,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, creation_mode(output));
	if (output->fd >= 0)
		return 0;
	*output->temporary_name = '\0';
	return errno;
}

static int create_file(struct output *output)
{
	output->fd = openat(output->destination.directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC,
			    creation_mode(output));
	if (output->fd >= 0)
		return 0;

	/* A named file would outlive SIGKILL, so it is only tried now, and made on the first write.
	 */
	int code = create_named(output);
	if (code == 0) {
		close(take_fd(&output->fd));
		remove_temporary_name(output);
	}
	return code;
}

/* Finds now what would stop the rename at the end, or what the file's owner would not want. */
static struct error *check_replaceable(const struct destination *at)
{
	const struct stat *directory = &at->directory_status;
	uid_t self = geteuid();
	struct statx status;

	if (faccessat(at->directory, at->name, W_OK, AT_EACCESS) != 0)
		return destination_error(errno);
	if ((directory->st_mode & S_ISVTX) && self != 0 && self != at->status.st_uid &&
	    self != directory->st_uid)
		return destination_error(EPERM);
	if (statx(at->directory, at->name, AT_SYMLINK_NOFOLLOW, 0, &status) != 0)
		return NULL;
	if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return error_new(EBUSY, "mount its directory instead, or redirect standard output",
				 "it is a mount point, which cannot be replaced");
	return status.stx_attributes & STATX_ATTR_APPEND ? destination_error(EPERM) : NULL;
}

static struct error *open_file(struct output *output)
{
	const struct destination *at = &output->destination;
	struct statvfs space;

	if (at->exists)
		TRY(check_replaceable(at));

	int code = create_file(output);
	/* The answer of /proc, and of a directory that was removed. */
	if (code == ENOENT)
		return error_new(code, "choose another path", "no file can be created there");
	if (code == 0 && fstatvfs(at->directory, &space) == 0 && space.f_blocks && !space.f_bfree)
		code = ENOSPC;
	return code ? destination_error(code) : NULL;
}

static struct error *share_descriptor(struct output *output, int fd)
{
	output->is_in_place = true;
	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->fd < 0 || (fcntl(output->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return error_new(EBADF, "name a file instead", "it is not open for writing");
	return NULL;
}

/* Which descriptor of this process a link in /proc stands for, or -1. */
static int own_descriptor(const struct destination *at)
{
	struct stat linked;
	struct stat own;
	char *end;
	long fd = strtol(at->name, &end, 10);

	if (*end || fd < 0 || fd > INT_MAX || fstat((int)fd, &own) != 0 ||
	    fstatat(at->directory, at->name, &linked, 0) != 0)
		return -1;
	return own.st_dev == linked.st_dev && own.st_ino == linked.st_ino ? (int)fd : -1;
}

static struct error *open_in_place(struct output *output)
{
	const struct destination *at = &output->destination;
	bool is_link = S_ISLNK(at->status.st_mode);
	int own = is_link ? own_descriptor(at) : -1;
	struct stat opened;

	/* Opening /dev/stdout anew would lose its position in a file, and fails for a socket. */
	if (own >= 0)
		return share_descriptor(output, own);
	if (S_ISBLK(at->status.st_mode))
		return error_new(EINVAL, "name a file instead", "it is a block device");

	output->is_in_place = true;
	output->fd = openat(at->directory, at->name,
			    O_WRONLY | O_NOCTTY | O_CLOEXEC | (is_link ? O_APPEND : O_NOFOLLOW));
	if (output->fd < 0 || fstat(output->fd, &opened) != 0)
		return destination_error(errno);
	if (!is_link && (opened.st_dev != at->status.st_dev || opened.st_ino != at->status.st_ino))
		return error_new(EAGAIN, "try again", "it was replaced while being opened");
	return NULL;
}

static int write_all(struct output *output)
{
	int code = output->fd < 0 ? create_named(output) : 0;

	while (code == 0 && output->unwritten_size) {
		ssize_t written = write(output->fd, output->unwritten, output->unwritten_size);

		if (written > 0) {
			output->unwritten += written;
			output->unwritten_size -= (size_t)written;
		} else if (written == 0) {
			code = EIO;
		} else if (errno == EAGAIN) {
			/* Whoever shares the descriptor has made it non-blocking. */
			poll(&(struct pollfd){ .fd = output->fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			code = errno;
		}
	}
	return code;
}

struct step {
	int (*take)(struct output *output);
	struct output *output;
	int code;
};

/* Signals for the whole group are the caller's to handle. */
static void take_without_signals(void *argument)
{
	struct step *step = argument;
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	step->code = step->take(step->output);
}

/* For all that the file system is asked once the output is open. */
static int take_step(struct output *output, int (*take)(struct output *output))
{
	struct step step = { take, output, 0 };

	if (!output->is_on_fuse)
		return take(output);
	apart_call(take_without_signals, &step, &(pid_t){ 0 });
	return step.code;
}

/* stdio remembers that a write failed, but not why. */
static ssize_t write_for_stream(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;

	output->unwritten = bytes;
	output->unwritten_size = size;
	if (!output->write_error)
		output->write_error = take_step(output, write_all);
	output->unwritten_size = 0;
	return (ssize_t)size;
}

static struct error *prepare(struct output *output, const char *path)
{
	struct destination *at = &output->destination;

	if (equals(path, "-")) {
		TRY(share_descriptor(output, STDOUT_FILENO));
	} else {
		TRY(destination_find(path, at));
		TRY(at->exists && !S_ISREG(at->status.st_mode) ? open_in_place(output)
							       : open_file(output));
	}
	output->is_on_fuse = file_system_of(output->is_in_place ? output->fd : at->directory) ==
			     FUSE_SUPER_MAGIC;
	output->stream =
		fopencookie(output, "w", (cookie_io_functions_t){ .write = write_for_stream });
	return output->stream ? NULL : error_oom();
}

struct error *output_open(const char *path, struct output **out)
{
	AUTO_FREE char *description = strdup(equals(path, "-") ? "standard output" : path);
	struct output *output = description ? malloc(sizeof(*output)) : NULL;

	if (!output)
		return error_oom();
	*output = (struct output){
		.description = TAKE(description),
		.destination.directory = -1,
		.fd = -1,
		.user = (uid_t)-1,
		.group = (gid_t)-1,
	};

	struct error *error = prepare(output, path);
	if (error) {
		error = error_wrap(error, "cannot write %s", *path ? output->description : "''");
		output_free(output);
		return error;
	}
	*out = output;
	return NULL;
}

void output_set_owner(struct output *output, uid_t user, gid_t group)
{
	output->user = user;
	output->group = group;
}

FILE *output_stream(struct output *output)
{
	return output->stream;
}

bool output_flush(struct output *output)
{
	fflush(output->stream);
	return !output->write_error;
}

int output_fd(const struct output *output)
{
	return output->is_in_place ? output->fd : 0;
}

bool output_is_terminal(const struct output *output)
{
	return output->is_in_place && isatty(output->fd);
}

/* Some file systems have no owners or modes. That is no reason to lose the result. */
static void set_permissions(const struct output *output)
{
	const struct destination *at = &output->destination;
	struct stat old;
	bool inherits = fstatat(at->directory, at->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
			S_ISREG(old.st_mode) &&
			(old.st_uid == output->user || !destination_is_planted(at, &old));
	gid_t group = inherits ? old.st_gid : output->group;

	if (inherits)
		fchmod(output->fd, old.st_mode & ACCESSPERMS);
	if (fchown(output->fd, inherits ? old.st_uid : output->user, group) != 0)
		(void)!fchown(output->fd, (uid_t)-1, group);
}

static int link_as(const struct output *output, const char *name)
{
	int directory = output->destination.directory;
	char path[sizeof("/proc/self/fd/") + 11];

	/* The first way needs a privilege on older kernels, and the second needs /proc. */
	if (linkat(output->fd, "", directory, name, AT_EMPTY_PATH) == 0)
		return 0;
	if (errno != ENOENT)
		return errno;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", output->fd);
	return linkat(AT_FDCWD, path, directory, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static int give_final_name(struct output *output)
{
	const struct destination *at = &output->destination;

	if (!*output->temporary_name) {
		int code = link_as(output, at->name);

		if (code != EEXIST)
			return code;
		/* Only a rename can replace a file. */
		choose_temporary_name(output);
		code = link_as(output, output->temporary_name);
		if (code) {
			*output->temporary_name = '\0';
			return code;
		}
	}
	if (renameat(at->directory, output->temporary_name, at->directory, at->name) != 0)
		return errno;
	*output->temporary_name = '\0';
	return 0;
}

static int put_in_place(struct output *output)
{
	/* An empty result may not have its file yet. */
	int code = write_all(output);

	if (code)
		return code;
	set_permissions(output);
	/* Some file systems find out only now that they are full. */
	if (fsync(output->fd) != 0 && errno != EINVAL)
		return errno;
	return give_final_name(output);
}

static int finish(struct output *output)
{
	fflush(output->stream);
	if (output->is_in_place)
		return output->write_error == EPIPE ? 0 : output->write_error;
	return output->write_error ?: take_step(output, put_in_place);
}

struct error *output_commit(struct output *output)
{
	int code = finish(output);

	if (code)
		return error_wrap(destination_error(code), "cannot write %s", output->description);
	return NULL;
}

static int close_files(struct output *output)
{
	close_if_open(output->fd);
	remove_temporary_name(output);
	close_if_open(output->destination.directory);
	return 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	/* What is still in the stream's buffer must go nowhere. */
	output->write_error = ECANCELED;
	if (output->stream)
		fclose(output->stream);
	take_step(output, close_files);
	free(output->description);
	free(output);
}
