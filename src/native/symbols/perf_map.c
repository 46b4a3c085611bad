#include "native/symbols/perf_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "native/range_index.h"
#include "process/identity.h"

#define MAX_FILE_BYTES (64 << 20)
#define MAX_LINE_BYTES 16384
/* A file's times come from a clock that lags by up to a tick. */
#define FILE_CLOCK_LAG_NS (20 * NS_PER_MS)

struct perf_map {
	int fd;
	off_t position; /* of the first byte not yet dealt with */
	bool in_long_line;
	struct range_index code; /* the values are offsets into `names` */
	VECTOR(char) names;
};

/* Anyone can create a file in /tmp, also a link to one that root owns. */
static bool is_genuine(const struct stat *file, int root_fd, const char *path, uid_t owner)
{
	struct stat entry;

	return (file->st_uid == owner || (file->st_uid == 0 && (file->st_mode & S_IROTH))) &&
	       !(file->st_mode & S_IWOTH) && file->st_nlink == 1 &&
	       fstatat(root_fd, path, &entry, AT_SYMLINK_NOFOLLOW) == 0 &&
	       entry.st_dev == file->st_dev && entry.st_ino == file->st_ino;
}

/* Few runtimes remove the file, so it may be that of an earlier process with this id. */
static bool is_stale(const struct stat *file, uint64_t started_at)
{
	uint64_t written_at =
		(uint64_t)file->st_mtim.tv_sec * NS_PER_SECOND + file->st_mtim.tv_nsec;

	return written_at + FILE_CLOCK_LAG_NS < started_at;
}

struct perf_map *perf_map_open(int root_fd, pid_t own_pid, uid_t owner, uint64_t started_at)
{
	struct stat file;
	char path[32];

	snprintf(path, sizeof(path), "tmp/perf-%d.map", own_pid);

	/* The file is kept only if it proves to be the process's own. */
	AUTO_CLOSE int fd = identity_open(&identity_of_stacktap, root_fd, path);
	if (fd < 0 || fstat(fd, &file) != 0 || !is_genuine(&file, root_fd, path, owner) ||
	    is_stale(&file, started_at))
		return NULL;

	struct perf_map *map = calloc(1, sizeof(*map));
	if (map)
		map->fd = take_fd(&fd);
	return map;
}

static void forget(struct perf_map *map)
{
	range_index_clear(&map->code);
	vector_free(&map->names);
	map->position = 0;
	map->in_long_line = false;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	forget(map);
	close(map->fd);
	free(map);
}

static bool take_number(char **text, uint64_t *number)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, text, 16);

	size_t spaces = strspn(*text, " \t");
	*text += spaces;
	return spaces > 0;
}

/* A line is "START SIZE NAME". False when memory runs out. */
static bool add_line(struct perf_map *map, char *line)
{
	uint32_t name = (uint32_t)map->names.count;
	uint64_t start;
	uint64_t size;

	if (!take_number(&line, &start) || !take_number(&line, &size) || !*line)
		return true;
	return vector_append(&map->names, line, strlen(line) + 1) &&
	       range_index_add(&map->code, start, size, name);
}

/* False if there is nothing more for now. A line without its end is still being written. */
static bool read_lines(struct perf_map *map)
{
	char buffer[MAX_LINE_BYTES];
	ssize_t size = pread(map->fd, buffer, sizeof(buffer), map->position);
	char *line = buffer;

	for (char *end; size > 0 && (end = memchr(line, '\n', buffer + size - line));
	     line = end + 1) {
		*end = '\0';
		if (!map->in_long_line && !add_line(map, line))
			return false;
		map->in_long_line = false;
		map->position += end + 1 - line;
	}
	if (size == sizeof(buffer) && line == buffer) {
		map->in_long_line = true;
		map->position += size;
	}
	return size == sizeof(buffer);
}

const char *perf_map_lookup(struct perf_map *map, uint64_t address)
{
	struct stat status;
	const char *name = NULL;

	if (fstat(map->fd, &status) != 0)
		return NULL;
	if (status.st_size < map->position)
		forget(map);
	/* What lies beyond the limit could give any address a new name. */
	if (status.st_size > MAX_FILE_BYTES)
		return NULL;
	while (map->position < status.st_size && read_lines(map))
		continue;

	struct range_search search = range_index_search(&map->code, address);
	for (const struct range *range; (range = range_search_next(&search));) {
		if (name && !equals(name, map->names.items + range->value))
			return NULL;
		name = map->names.items + range->value;
	}
	return name;
}
