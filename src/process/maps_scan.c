#include "process/maps_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/procfs.h"

#define MAX_MAPS_BYTES (64 << 20)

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

bool maps_parse_line(const char *line, struct mapping_change *mapping)
{
	const size_t permissions_length = strlen("r-xp ");

	mapping->start = next_number(&line, 16);
	mapping->end = next_number(&line, 16);
	if (strnlen(line, permissions_length) < permissions_length || line[2] != 'x')
		return false;
	line += permissions_length;
	mapping->file_offset = next_number(&line, 16);

	unsigned int major = (unsigned int)next_number(&line, 16);
	unsigned int minor = (unsigned int)next_number(&line, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = next_number(&line, 10);
	mapping->path = line + strspn(line, " ");
	return mapping->start < mapping->end;
}

/* False if the thread shows no mappings, as one does that has ended. */
static bool read_maps(struct scan_job *scan, pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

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
	if (!worker_run(worker, &scan->job, timeout_ns))
		return ETIMEDOUT;

	struct process_change change = {
		.type = CHANGE_MAP,
		.time = scan->time,
		.pid = pid,
		.tid = scan->tid,
	};
	for (char *rest = scan->text, *line; (line = strsep(&rest, "\n"));) {
		if (maps_parse_line(line, &change.mapping))
			change_queue_add(changes, &change);
	}

	int error = scan->error;
	free_scan(&scan->job);
	return error;
}
