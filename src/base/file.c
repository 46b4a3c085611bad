#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/vector.h"

#define MAX_KERNEL_FILE_BYTES (1 << 20)
#define READ_STEP_BYTES 4096

/* Their files look regular, but reading one can block or consume what it shows. */
static bool is_kernel_interface(long type)
{
	return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == DEBUGFS_MAGIC ||
	       type == TRACEFS_MAGIC || type == SECURITYFS_MAGIC || type == CGROUP_SUPER_MAGIC ||
	       type == CGROUP2_SUPER_MAGIC || type == BPF_FS_MAGIC;
}

/* Takes `path_fd`, an O_PATH descriptor: looking through one has no effect on the file. */
static int reopen_if_regular(int path_fd)
{
	struct stat status;
	struct statfs file_system;
	char link[32];
	int fd = -1;

	if (path_fd < 0)
		return -1;
	if (fstat(path_fd, &status) == 0 && fstatfs(path_fd, &file_system) == 0) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
		if (S_ISREG(status.st_mode) && !is_kernel_interface(file_system.f_type))
			fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		else
			errno = EINVAL;
	}

	int saved = errno;
	close(path_fd);
	errno = saved;
	return fd;
}

static int resolve_in_root(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = flags | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int open_in_root(int root_fd, const char *path)
{
	return reopen_if_regular(resolve_in_root(root_fd, path, O_PATH));
}

int open_directory_in_root(int root_fd, const char *path)
{
	return resolve_in_root(root_fd, path, O_RDONLY | O_DIRECTORY);
}

int open_name_in_root(int root_fd, const char *path)
{
	return resolve_in_root(root_fd, path, O_PATH | O_NOFOLLOW);
}

int open_regular(const char *path)
{
	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

char *read_all(int fd, size_t limit, size_t *size)
{
	VECTOR(char) text = { 0 };

	while (vector_reserve(&text, text.count + READ_STEP_BYTES + 1)) {
		size_t room = MIN(text.capacity - 1, limit) - text.count;
		ssize_t got = room ? read(fd, text.items + text.count, room) : 0;

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			break;
		if (got == 0) {
			text.items[text.count] = '\0';
			if (size)
				*size = text.count;
			return text.items;
		}
		text.count += (size_t)got;
	}
	free(text.items);
	return NULL;
}

char *read_kernel_file(size_t *size, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? NULL : read_all(fd, MAX_KERNEL_FILE_BYTES, size);
}
