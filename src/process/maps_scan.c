#include "process/maps_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/procfs.h"

#define MAX_SEGMENT_GAP_BYTES (4 << 20)

struct scan_job {
	struct job job;
	pid_t pid;
	pid_t tid;
	uint64_t time;
	char *text;
	int error;
};

static uint64_t next_number(const char **text, int base)
{
	char *end;
	uint64_t value = strtoull(*text, &end, base);

	*text = *end ? end + 1 : end;
	return value;
}

bool maps_parse_line(const char *line, struct maps_line *parsed)
{
	const size_t permissions_length = strlen("r-xp ");
	struct mapping_change *mapping = &parsed->mapping;

	*parsed = (struct maps_line){ 0 };
	mapping->start = next_number(&line, 16);
	mapping->end = next_number(&line, 16);
	if (strnlen(line, permissions_length) < permissions_length)
		return false;
	parsed->is_writable = line[1] == 'w';
	parsed->is_executable = line[2] == 'x';
	parsed->is_private = line[3] == 'p';
	line += permissions_length;
	mapping->file_offset = next_number(&line, 16);

	unsigned int major = (unsigned int)next_number(&line, 16);
	unsigned int minor = (unsigned int)next_number(&line, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = next_number(&line, 10);
	mapping->path = line + strspn(line, " ");
	return mapping->start < mapping->end;
}

static bool may_be_origin(const struct maps_line *line)
{
	return line->mapping.inode && line->is_private && !mapping_is_anonymous(&line->mapping);
}

/* Code that was moved to huge pages stays at its address, between the rest of its file's mappings
 * or, if it was the first segment, just before them. */
static struct mapping_change with_origin(const struct maps_line lines[3])
{
	struct mapping_change mapping = lines[1].mapping;
	const struct mapping_change *before = &lines[0].mapping;
	const struct mapping_change *after = &lines[2].mapping;
	const struct mapping_change *origin = NULL;

	if (!mapping_is_anonymous(&mapping))
		return mapping;
	if (may_be_origin(&lines[2]) && after->start - mapping.end <= MAX_SEGMENT_GAP_BYTES)
		origin = after;
	else if (may_be_origin(&lines[0]) && before->end == mapping.start)
		origin = before;
	if (origin)
		mapping_set_origin(&mapping, origin);
	return mapping;
}

int maps_open(pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* False if the thread shows no mappings, as one does that has ended. */
static bool read_maps(struct scan_job *scan, pid_t tid)
{
	AUTO_CLOSE int fd = maps_open(tid);

	/* Opening fixes which address space is read, so a later exec cannot mix in. */
	scan->time = monotonic_ns();
	scan->tid = tid;
	free(scan->text);
	scan->text = fd < 0 ? NULL : read_all(fd, MAX_MAPS_BYTES, NULL);
	scan->error = scan->text ? 0 : errno;
	return scan->text && *scan->text;
}

static void run_scan(struct job *job)
{
	struct scan_job *scan = (struct scan_job *)job;
	pid_list threads = { 0 };

	if (read_maps(scan, scan->pid))
		return;
	error_free(procfs_list_threads(scan->pid, &threads));
	vector_for_each(tid, &threads) {
		if (*tid != scan->pid && read_maps(scan, *tid))
			break;
	}
	vector_free(&threads);
}

static void free_scan(struct job *job)
{
	free(((struct scan_job *)job)->text);
	free(job);
}

int maps_scan(struct worker **worker, pid_t pid, uint64_t timeout_ns, struct change_queue *changes)
{
	struct scan_job *scan = calloc(1, sizeof(*scan));

	if (!scan)
		return ENOMEM;
	scan->job = (struct job){ run_scan, free_scan };
	scan->pid = pid;
	if (!worker_run_on_terms(worker, &scan->job, (struct job_terms){ .lane = (uint64_t)pid },
				 timeout_ns))
		return ETIMEDOUT;

	struct process_change change = {
		.type = CHANGE_MAP,
		.time = scan->time,
		.pid = pid,
		.tid = scan->tid,
		.is_from_scan = true,
	};
	struct maps_line lines[3] = { 0 }; /* the one before, the current one and the next */
	for (char *rest = scan->text; rest || lines[2].is_executable;) {
		memmove(lines, lines + 1, 2 * sizeof(*lines));
		if (!maps_parse_line(strsep(&rest, "\n") ?: "", &lines[2]))
			lines[2] = (struct maps_line){ 0 };
		if (!lines[1].is_executable)
			continue;
		change.mapping = with_origin(lines);
		change_queue_add(changes, &change);
	}

	int error = scan->error;
	free_scan(&scan->job);
	return error;
}
