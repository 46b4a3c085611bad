#include "cli/doctor/debug_package.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

#define LISTS "/var/lib/dpkg/info"
#define MAX_ENTRIES 100000
#define MAX_LIST_BYTES (16 << 20)
#define MAX_TOTAL_BYTES (256 << 20)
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
static size_t search_list(struct debug_packages *packages, int root_fd, const char *list)
{
	char path[PATH_MAX];
	size_t size = 0;

	snprintf(path, sizeof(path), LISTS "/%s", list);

	AUTO_CLOSE int fd = open_in_root(root_fd, path);
	AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, MAX_LIST_BYTES, &size);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *name = entry_of(packages, line);

		if (name)
			name_debug_package(list, name);
	}
	return text || fd < 0 ? size : MAX_LIST_BYTES;
}

void debug_packages_search(struct debug_packages *packages, int root_fd)
{
	int fd = open_directory_in_root(root_fd, LISTS);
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
			total += search_list(packages, root_fd, entry->d_name);
	}
	closedir(directory);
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
