#include "process/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"

#define READING_CAPABILITIES (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))
#define FILE_SYSTEM_ID_COLUMN 3

const struct identity identity_of_stacktap = { .is_known = true, .may_read_anything = true };

/* Gives how many numbers follow the heading, though it stores at most `capacity`. */
static size_t read_numbers(const char *status, const char *heading, uint32_t *numbers,
			   size_t capacity)
{
	const char *line = strstr(status, heading);
	size_t count = 0;

	for (char *next = line ? (char *)line + strlen(heading) : NULL;
	     next && *(next += strspn(next, " \t")) >= '0' && *next <= '9'; count++) {
		uint32_t number = (uint32_t)strtoul(next, &next, 10);

		if (count < capacity)
			numbers[count] = number;
	}
	return count;
}

static bool shares_user_namespace(pid_t pid)
{
	struct stat own;
	struct stat other;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	return stat("/proc/self/ns/user", &own) == 0 && stat(path, &other) == 0 &&
	       own.st_ino == other.st_ino;
}

bool identity_read(pid_t pid, struct identity *identity)
{
	AUTO_FREE char *status = read_kernel_file(NULL, "/proc/%d/status", pid);
	const char *capabilities = status ? strstr(status, "\nCapEff:") : NULL;
	uint32_t users[FILE_SYSTEM_ID_COLUMN + 1];
	uint32_t groups[FILE_SYSTEM_ID_COLUMN + 1];

	if (!capabilities ||
	    read_numbers(status, "\nUid:", users, ARRAY_SIZE(users)) != ARRAY_SIZE(users) ||
	    read_numbers(status, "\nGid:", groups, ARRAY_SIZE(groups)) != ARRAY_SIZE(groups))
		return false;
	identity->is_known = true;
	identity->user = users[FILE_SYSTEM_ID_COLUMN];
	identity->group = groups[FILE_SYSTEM_ID_COLUMN];

	size_t count = read_numbers(status, "\nGroups:", identity->groups, MAX_IDENTITY_GROUPS);
	identity->group_count = (uint32_t)MIN(count, MAX_IDENTITY_GROUPS);
	identity->may_read_anything =
		(strtoull(capabilities + strlen("\nCapEff:"), NULL, 16) & READING_CAPABILITIES) &&
		shares_user_namespace(pid);
	return true;
}

static bool has_same_groups(const struct identity *left, const struct identity *right)
{
	return left->group_count == right->group_count &&
	       memcmp(left->groups, right->groups, left->group_count * sizeof(gid_t)) == 0;
}

bool identity_equals(const struct identity *left, const struct identity *right)
{
	return left->is_known == right->is_known &&
	       left->may_read_anything == right->may_read_anything && left->user == right->user &&
	       left->group == right->group && has_same_groups(left, right);
}

/* By the bare system call, since libc's setgroups() changes every thread. The other two report no
 * failure, so they are asked again. */
static bool assume(const struct identity *identity, bool with_groups)
{
	setfsgid(identity->group);
	setfsuid(identity->user);
	return (!with_groups ||
		syscall(SYS_setgroups, identity->group_count, identity->groups) == 0) &&
	       (gid_t)setfsgid(identity->group) == identity->group &&
	       (uid_t)setfsuid(identity->user) == identity->user;
}

/* A copy of `held` whose effective set lacks READING_CAPABILITIES. NULL without memory. */
static cap_t without_reading(cap_t held)
{
	static const cap_value_t reading[] = { CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH };
	cap_t lowered = cap_dup(held);

	if (cap_set_flag(lowered, CAP_EFFECTIVE, ARRAY_SIZE(reading), reading, CAP_CLEAR) == 0)
		return lowered;
	cap_free(lowered);
	return NULL;
}

static int resolve_in_root(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = flags | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

static int open_in_root(int root_fd, const char *path, int flags)
{
	int fd = resolve_in_root(root_fd, path, flags);

	return flags == O_PATH ? reopen_if_regular(fd) : fd;
}

/* cap_set_proc() changes only the calling thread, as long as libpsx is not linked. */
static int open_as(const struct identity *identity, int root_fd, const char *path, int flags)
{
	struct identity own;
	int fd = -1;

	if (identity->may_read_anything)
		return open_in_root(root_fd, path, flags);
	if (!identity->is_known || !identity_read(gettid(), &own)) {
		errno = EACCES;
		return -1;
	}

	cap_t held = cap_get_proc();
	cap_t lowered = held ? without_reading(held) : NULL;
	if (lowered) {
		bool with_groups = !has_same_groups(identity, &own);

		if (assume(identity, with_groups) && cap_set_proc(lowered) == 0)
			fd = open_in_root(root_fd, path, flags);
		assume(&own, with_groups);
		cap_set_proc(held);
	}
	cap_free(lowered);
	cap_free(held);
	return fd;
}

int identity_open(const struct identity *identity, int root_fd, const char *path)
{
	return open_as(identity, root_fd, path, O_PATH);
}

int identity_open_directory(const struct identity *identity, int root_fd, const char *path)
{
	return open_as(identity, root_fd, path, O_RDONLY | O_DIRECTORY);
}

int identity_open_name(const struct identity *identity, int root_fd, const char *path)
{
	return open_as(identity, root_fd, path, O_PATH | O_NOFOLLOW);
}

struct error *identity_check_opening(void)
{
	AUTO_CLOSE int fd = resolve_in_root(AT_FDCWD, "/", O_PATH);

	if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
		return NULL;
	return error_new(errno,
			 "allow it in the seccomp profile; in a systemd unit, also turn off "
			 "DynamicUser= and RestrictSUIDSGID=",
			 "the system call openat2 is refused, so a target's source files, debug "
			 "files and perf maps cannot be opened, nor programs that have just ended");
}
