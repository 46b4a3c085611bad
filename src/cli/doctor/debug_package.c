#include "cli/doctor/debug_package.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/worker.h"

#define LISTS "/var/lib/dpkg/info"
#define MAX_ENTRIES 100000
#define MAX_LIST_BYTES (16 << 20)
#define MAX_TOTAL_BYTES (256 << 20)
#define SEARCH_TIMEOUT_NS (5 * NS_PER_SECOND)
#define NAME_SIZE 96
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789+-."

/* A package may list as /lib/x what is mapped as /usr/lib/x. */
static const char *key_of(const char *path)
{
	return starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static char *entry_of(const struct debug_packages *packages, const char *path)
{
	return table_find(&packages->by_path, key_of(path), strlen(key_of(path)));
}

void debug_packages_want(struct debug_packages *packages, const char *path)
{
	(void)!table_ensure(&packages->by_path, key_of(path), strlen(key_of(path)), NAME_SIZE);
}

/* glibc and Python have debug packages of their own, in the main archive. */
static void name_debug_package(const char *list, char name[NAME_SIZE])
{
	int length = (int)MIN(strcspn(list, ":"), strlen(list) - strlen(".list"));
	const char *python = list + (starts_with(list, "libpython3.") ? strlen("lib") : 0);

	if ((int)strspn(list, NAME_CHARACTERS) < length)
		return;
	if (starts_with(python, "python3."))
		snprintf(name, NAME_SIZE, "python3.%lu-dbg",
			 strtoul(python + strlen("python3."), NULL, 10));
	else if (starts_with(list, "libc6:"))
		snprintf(name, NAME_SIZE, "libc6-dbg");
	else
		snprintf(name, NAME_SIZE, "%.*s-dbgsym from the debug archive", length, list);
}

/* Gives the bytes read. */
static size_t search_list(struct debug_packages *packages, const struct file_access *access,
			  const char *list)
{
	char path[PATH_MAX];
	size_t size = 0;

	snprintf(path, sizeof(path), LISTS "/%s", list);

	AUTO_CLOSE int fd = identity_open(&access->user, access->root_fd, path);
	AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, MAX_LIST_BYTES, &size);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *name = entry_of(packages, line);

		if (name)
			name_debug_package(list, name);
	}
	return text || fd < 0 ? size : MAX_LIST_BYTES;
}

static void search_lists(struct debug_packages *packages, const struct file_access *access)
{
	int fd = identity_open_directory(&access->user, access->root_fd, LISTS);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	size_t total = 0;

	if (!directory) {
		close_if_open(fd);
		return;
	}
	for (int i = 0; i < MAX_ENTRIES && total < MAX_TOTAL_BYTES && (entry = readdir(directory));
	     i++) {
		if (ends_with(entry->d_name, ".list"))
			total += search_list(packages, access, entry->d_name);
	}
	closedir(directory);
}

struct search {
	struct job job;
	struct debug_packages packages;
	struct file_access access;
};

static void run_search(struct job *job)
{
	struct search *search = (struct search *)job;

	search_lists(&search->packages, &search->access);
}

static void discard_search(struct job *job)
{
	struct search *search = (struct search *)job;

	debug_packages_clear(&search->packages);
	close_if_open(search->access.root_fd);
	free(search);
}

void debug_packages_search(struct debug_packages *packages, int root_fd,
			   const struct identity *user)
{
	struct search *search = malloc(sizeof(*search));
	struct worker *worker = NULL;

	if (!search)
		return;
	*search = (struct search){ { run_search, discard_search },
				   *packages,
				   { fcntl(root_fd, F_DUPFD_CLOEXEC, 0), *user } };
	*packages = (struct debug_packages){ 0 };
	if (worker_run_on_terms(&worker, &search->job, (struct job_terms){ .is_apart = true },
				SEARCH_TIMEOUT_NS)) {
		*packages = search->packages;
		search->packages = (struct debug_packages){ 0 };
		discard_search(&search->job);
	}
	worker_free(worker);
}

const char *debug_packages_find(const struct debug_packages *packages, const char *path)
{
	const char *name = entry_of(packages, path);

	return name && *name ? name : NULL;
}

void debug_packages_clear(struct debug_packages *packages)
{
	table_clear(&packages->by_path);
}
