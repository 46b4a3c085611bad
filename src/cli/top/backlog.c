#include "cli/top/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/inheritance.h"

#define CURE "set TMPDIR to a directory that can be written to, or pass --plain"

static struct error *create_file(int *out)
{
	const char *directory = getenv("TMPDIR") ?: "/tmp";
	AUTO_FREE char *path = NULL;

	if (asprintf(&path, "%s/stacktap-XXXXXX", directory) < 0)
		return error_oom();
	*out = mkostemp(path, O_APPEND | O_CLOEXEC);
	if (*out < 0)
		return error_system(errno, CURE, "cannot create a file in %s", directory);
	unlink(path);
	return NULL;
}

struct error *top_backlog_open(struct top_backlog *backlog, bool has_command)
{
	AUTO_CLOSE int nothing = open_empty_input();

	/* A command can print more than memory holds. stacktap's own messages need no /tmp. */
	if (has_command)
		TRY(create_file(&backlog->fd));
	else if ((backlog->fd = memfd_create("backlog", MFD_CLOEXEC)) < 0)
		return error_system(errno, "pass --plain", "cannot create a file in memory");
	backlog->is_open = true;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		backlog->originals[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
		if (backlog->originals[fd] >= 0)
			dup2(fd == STDIN_FILENO ? nothing : backlog->fd, fd);
	}
	return NULL;
}

static off_t size_of(const struct top_backlog *backlog)
{
	struct stat status;

	return backlog->is_open && fstat(backlog->fd, &status) == 0 ? status.st_size : 0;
}

void top_backlog_last_line(const struct top_backlog *backlog, char *line, size_t size)
{
	off_t start = MAX(size_of(backlog) - (off_t)size + 1, 0);
	ssize_t end = pread(backlog->fd, line, size - 1, start);
	ssize_t first;

	for (end = MAX(end, 0); end && strchr("\r\n", line[end - 1]);)
		end--;
	for (first = end; first && !strchr("\r\n", line[first - 1]);)
		first--;
	memmove(line, line + first, (size_t)(end - first));
	line[end - first] = '\0';
}

void top_backlog_replay(struct top_backlog *backlog)
{
	char bytes[BUFSIZ];

	fflush(stderr);
	for (int fd = STDIN_FILENO; backlog->is_open && fd <= STDERR_FILENO; fd++) {
		AUTO_CLOSE int original = take_fd(&backlog->originals[fd]);

		if (original >= 0)
			dup2(original, fd);
	}
	/* Only as far as it reaches now: a command may write faster than the terminal takes it. */
	for (off_t end = size_of(backlog); backlog->replayed < end;) {
		ssize_t count = pread(backlog->fd, bytes, sizeof(bytes), backlog->replayed);

		count = count > 0 ? write(STDOUT_FILENO, bytes, (size_t)count) : count;
		backlog->replayed = count > 0 ? backlog->replayed + count : end;
	}
}

void top_backlog_close(struct top_backlog *backlog)
{
	top_backlog_replay(backlog);
	if (backlog->is_open)
		close(backlog->fd);
	backlog->is_open = false;
}
