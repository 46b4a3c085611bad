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

/* Opens a path as the process of that folder in /proc sees it. */
static int open_in_view(const char *process, const char *path)
{
	char whole[PATH_MAX];

	return snprintf(whole, sizeof(whole), "%s/root/%s", process, path) < (int)sizeof(whole)
		       ? open_if_cgroup(AT_FDCWD, whole)
		       : -1;
}

static int open_mount(const char *process)
{
	char text[2 * PATH_MAX];
	struct mntent mount;
	int fd = -1;

	snprintf(text, sizeof(text), "%s/mounts", process);

	FILE *mounts = setmntent(text, "re");
	if (!mounts)
		return -1;
	while (fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (equals(mount.mnt_type, "cgroup2"))
			fd = open_in_view(process, mount.mnt_dir);
	}
	endmntent(mounts);
	return fd;
}

/* A container's own mount shows only its own cgroup. With the host's PIDs, that of process 1 shows
 * them all. */
static struct error *find(const char *path, int *fd)
{
	static const char *const views[] = { "/proc/self", "/proc/1" };
	const char *relative = equals(path, "/") ? "." : path + strspn(path, "/");
	bool is_mounted = false;

	*fd = open_if_cgroup(AT_FDCWD, path);
	for (size_t i = 0; *fd < 0 && i < ARRAY_SIZE(views); i++) {
		AUTO_CLOSE int mount_fd = open_mount(views[i]);

		if (mount_fd < 0)
			continue;
		is_mounted = true;
		*fd = open_if_cgroup(mount_fd, relative);
		if (*fd < 0 && path[0] == '/')
			*fd = open_in_view(views[i], path);
	}
	if (*fd >= 0)
		return NULL;
	if (!is_mounted)
		return error_new(ENOENT, "mount it with: mount -t cgroup2 none DIRECTORY",
				 "the cgroup v2 file system is not mounted");
	return error_new(ENOENT, "give what follows 0:: in the host's /proc/PID/cgroup",
			 "%s is not a cgroup of version 2", path);
}

static char *read_control_file(int cgroup_fd, const char *name)
{
	AUTO_CLOSE int fd = openat(cgroup_fd, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_all(fd, MAX_LIST_BYTES, NULL);
}

struct error *cgroup_open(const char *path, int *fd, uint64_t *id)
{
	AUTO_CLOSE int cgroup_fd = -1;
	struct stat status;

	TRY(find(path, &cgroup_fd));
	if (fstat(cgroup_fd, &status) != 0)
		return error_system(errno, NULL, "examining cgroup %s", path);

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
