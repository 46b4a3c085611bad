#include "process/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "bpf/records.h"

#define MAX_LIST_BYTES (64 << 20)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static int open_if_cgroup(int parent_fd, const char *path)
{
	AUTO_CLOSE int fd = openat(parent_fd, path, DIRECTORY_FLAGS);
	struct statfs system;

	return fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC
		       ? take_fd(&fd)
		       : -1;
}

static int open_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char text[2 * PATH_MAX];
	struct mntent mount;
	int fd = -1;

	if (!mounts)
		return -1;
	while (fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (equals(mount.mnt_type, "cgroup2"))
			fd = open_if_cgroup(AT_FDCWD, mount.mnt_dir);
	}
	endmntent(mounts);
	return fd;
}

static char *read_control_file(int cgroup_fd, const char *name)
{
	AUTO_CLOSE int fd = openat(cgroup_fd, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_all(fd, MAX_LIST_BYTES, NULL);
}

struct error *cgroup_open(const char *path, int *fd, uint64_t *id)
{
	AUTO_CLOSE int cgroup_fd = open_if_cgroup(AT_FDCWD, path);
	struct stat status;

	if (cgroup_fd < 0) {
		AUTO_CLOSE int mount_fd = open_mount();

		if (mount_fd < 0)
			return error_new(ENOENT, "mount it with: mount -t cgroup2 none DIRECTORY",
					 "the cgroup v2 file system is not mounted");
		cgroup_fd = open_if_cgroup(mount_fd,
					   equals(path, "/") ? "." : path + strspn(path, "/"));
	}
	if (cgroup_fd < 0 || fstat(cgroup_fd, &status) != 0)
		return error_new(ENOENT, "give what follows 0:: in /proc/PID/cgroup",
				 "%s is not a cgroup of version 2", path);

	AUTO_FREE char *type = read_control_file(cgroup_fd, "cgroup.type");
	if (type && starts_with(type, "threaded"))
		return error_new(EINVAL, "give the nearest parent that is not threaded",
				 "cgroup %s holds threads, not processes", path);
	*fd = take_fd(&cgroup_fd);
	*id = status.st_ino;
	return NULL;
}

bool cgroup_is_removed(int fd)
{
	return faccessat(fd, "cgroup.procs", F_OK, 0) != 0 && errno == ENOENT;
}

/* The file cannot be read in a threaded cgroup, whose processes an ancestor lists. */
static bool add_own_processes(int fd, pid_list *ids)
{
	AUTO_FREE char *text = read_control_file(fd, "cgroup.procs");

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		pid_t id = (pid_t)strtol(line, NULL, 10);

		if (id > 0 && !vector_push(ids, id))
			return false;
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static struct error *list_tree(int parent_fd, const char *name, int depth, pid_list *ids)
{
	AUTO_CLOSE int fd = openat(parent_fd, name, DIRECTORY_FLAGS);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		return errno == ENOENT || errno == ENODEV
			       ? NULL
			       : error_system(errno, NULL, "listing cgroup %s", name);
	take_fd(&fd);

	struct error *error = add_own_processes(dirfd(directory), ids) ? NULL : error_oom();
	for (struct dirent *entry; !error && (entry = readdir(directory));) {
		if (entry->d_type == DT_DIR && depth + 1 < MAX_CGROUP_DEPTH &&
		    !equals(entry->d_name, ".") && !equals(entry->d_name, ".."))
			error = list_tree(dirfd(directory), entry->d_name, depth + 1, ids);
	}
	closedir(directory);
	return error;
}

struct error *cgroup_list_processes(int fd, pid_list *ids)
{
	return list_tree(fd, ".", 0, ids);
}
