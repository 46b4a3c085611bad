#include "process/open_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "process/procfs.h"

#define FLAGS_HEADING "\nflags:\t"

/* About a second's work. */
#define MAX_DESCRIPTORS 300000

#define PIPE_PREFIX "pipe:["
#define MAX_LINK_PATH 48

static const char *link_of(char path[MAX_LINK_PATH], const struct open_file *file)
{
	snprintf(path, MAX_LINK_PATH, "/proc/%d/fd/%d", file->tid, file->fd);
	return path;
}

static bool read_link(int directory, const char *link, char opened[PATH_MAX])
{
	ssize_t length = readlinkat(directory, link, opened, PATH_MAX - 1);

	opened[MAX(length, 0)] = '\0';
	return length > 0;
}

/* What is cached will do, so no server of a remote file system is asked. */
static bool identify(int directory, const char *link, const char *opened, struct open_file *file)
{
	struct statx facts;

	if (starts_with(opened, PIPE_PREFIX)) {
		file->inode = strtoull(opened + strlen(PIPE_PREFIX), NULL, 10);
		file->is_pipe = true;
		return true;
	}
	if (*opened != '/' || statx(directory, link, AT_STATX_DONT_SYNC,
				    STATX_TYPE | STATX_INO | STATX_SIZE, &facts) != 0)
		return false;
	file->device = makedev(facts.stx_dev_major, facts.stx_dev_minor);
	file->inode = facts.stx_ino;
	file->size = facts.stx_size;
	file->is_pipe = S_ISFIFO(facts.stx_mode);
	return true;
}

bool open_file_identify(pid_t tid, int fd, struct open_file *file)
{
	char opened[PATH_MAX];
	char link[MAX_LINK_PATH];

	*file = (struct open_file){ .pid = tid, .tid = tid, .fd = fd };
	return read_link(AT_FDCWD, link_of(link, file), opened) &&
	       identify(AT_FDCWD, link, opened, file);
}

static bool is_wanted(const struct open_files *files, const char *opened)
{
	const char *name = base_name(opened);

	return starts_with(opened, PIPE_PREFIX) || table_find(&files->names, name, strlen(name));
}

/* Only the last part of a path is the same in every container. */
bool open_files_want(struct open_files *files, const struct open_file *file)
{
	char opened[PATH_MAX];
	char link[MAX_LINK_PATH];

	if (!file->device)
		return true;
	if (!read_link(AT_FDCWD, link_of(link, file), opened))
		return false;

	const char *name = base_name(opened);
	if (is_wanted(files, opened))
		return true;
	/* It takes a new listing, which must not be cut short by the cost of the earlier ones. */
	if (files->is_cut || files->read_count > MAX_DESCRIPTORS / 2)
		return false;
	files->is_listed = false;
	return table_ensure(&files->names, name, strlen(name), 1);
}

/* False if its descriptors are hidden. */
static bool list_through(struct open_files *files, pid_t pid, pid_t tid)
{
	char opened[PATH_MAX];
	bool is_refused = false;

	snprintf(opened, sizeof(opened), "/proc/%d/fd", tid);

	DIR *directory = opendir(opened);
	if (!directory)
		return errno == ENOENT || errno == ESRCH;
	for (struct dirent *entry; !is_refused && !files->is_cut && (entry = readdir(directory));) {
		struct open_file file = { .pid = pid,
					  .tid = tid,
					  .fd = (int)strtol(entry->d_name, NULL, 10) };

		if (entry->d_name[0] == '.')
			continue;
		files->is_cut = ++files->read_count >= MAX_DESCRIPTORS;
		if (!read_link(dirfd(directory), entry->d_name, opened))
			is_refused = errno == EACCES;
		else if (is_wanted(files, opened) &&
			 identify(dirfd(directory), entry->d_name, opened, &file))
			files->is_cut |= !vector_push(&files->list, file);
	}
	closedir(directory);
	return !is_refused;
}

/* Once its first thread has ended, as also while it exits, only the others show descriptors. */
static bool list_process(struct open_files *files, pid_t pid)
{
	size_t count_before = files->read_count;
	bool is_whole = list_through(files, pid, pid);
	struct process_status status;
	pid_list tids = { 0 };

	if (!is_whole || files->read_count > count_before || !procfs_status(pid, &status) ||
	    status.thread_count <= 1)
		return is_whole;

	struct error *error = procfs_list_threads(pid, &tids);
	is_whole = !error;
	/* A thread that ends while it is listed refuses too. */
	for (size_t i = 0; i < tids.count && files->read_count == count_before; i++)
		is_whole &= list_through(files, pid, tids.items[i]) ||
			    !procfs_status(tids.items[i], &status);
	vector_free(&tids);
	error_free(error);
	return is_whole;
}

static int by_distance(const void *left, const void *right, void *centre)
{
	return abs(*(const pid_t *)left - *(pid_t *)centre) -
	       abs(*(const pid_t *)right - *(pid_t *)centre);
}

static int by_file(const struct open_file *first, const struct open_file *second)
{
	return compare_words(&first->device, &second->device)
		       ?: compare_words(&first->inode, &second->inode);
}

static int by_file_and_process(const void *left, const void *right)
{
	const struct open_file *first = left;
	const struct open_file *second = right;

	return by_file(first, second) ?: (first->pid - second->pid ?: first->fd - second->fd);
}

static void list_all(struct open_files *files, pid_t centre)
{
	pid_list pids = { 0 };
	struct error *error = procfs_list_processes(&pids);

	files->list.count = 0;
	files->is_listed = true;
	files->is_cut = error != NULL;
	error_free(error);
	if (pids.count)
		qsort_r(pids.items, pids.count, sizeof(pid_t), by_distance, &centre);
	for (size_t i = 0; i < pids.count && !files->is_cut; i++) {
		uint64_t start;

		if (!list_process(files, pids.items[i]) && procfs_start_time(pids.items[i], &start))
			files->last_hidden_start = MAX(files->last_hidden_start, start);
	}
	vector_sort(&files->list, by_file_and_process);
	vector_free(&pids);
}

size_t open_files_find(struct open_files *files, const struct open_file *file,
		       const struct open_file **first)
{
	if (!files->is_listed)
		list_all(files, file->pid);

	size_t start = vector_count_while(other, &files->list, by_file(other, file) < 0);
	size_t end = vector_count_while(other, &files->list, by_file(other, file) <= 0);
	*first = end > start ? &files->list.items[start] : NULL;
	return end - start;
}

bool open_files_cover(const struct open_files *files, pid_t pid)
{
	uint64_t start;

	return !files->is_cut && procfs_start_time(pid, &start) && start > files->last_hidden_start;
}

/* The kernel gives the link itself the rights with which the file was opened. */
bool open_file_allows(const struct open_file *file, bool writing)
{
	char link[MAX_LINK_PATH];
	struct stat facts;

	return lstat(link_of(link, file), &facts) == 0 &&
	       facts.st_mode & (writing ? S_IWUSR : S_IRUSR);
}

char *descriptor_read_facts(pid_t pid, int fd)
{
	return read_kernel_file(NULL, "/proc/%d/fdinfo/%d", pid, fd);
}

bool descriptor_is_nonblocking(pid_t pid, int fd)
{
	AUTO_FREE char *facts = descriptor_read_facts(pid, fd);
	const char *flags = facts ? strstr(facts, FLAGS_HEADING) : NULL;

	return flags && strtoul(flags + strlen(FLAGS_HEADING), NULL, 8) & O_NONBLOCK;
}

void open_files_clear(struct open_files *files)
{
	table_clear(&files->names);
	vector_free(&files->list);
}
