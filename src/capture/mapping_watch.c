#include "capture/mapping_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/clock.h"
#include "capture/kernel_support.h"

/* A program's start takes about 1 KiB. With few CPUs a burst of them falls on fewer buffers. */
#define BYTES_PER_CPU (128 << 10)
#define FEW_CPUS 16

/* With less room than this, the kernel may have dropped a record: a path, and a report of loss. */
#define LARGEST_WRITE_BYTES (PATH_MAX + 256)

struct mapping_watch {
	struct change_queue *changes;
	uint64_t clock_offset;
	int map_fd; /* libbpf wants a map to put the events in; nothing reads it */
	struct perf_buffer *buffers;
	uint64_t pulled_at;

	/* Of the buffer that is being read. */
	uint64_t safe_bytes; /* that it can yet hold without being nearly full */
	uint64_t whole_until;
};

struct task_ids {
	uint32_t pid;
	uint32_t tid;
};

struct mmap2_body {
	struct task_ids ids;
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t inode_generation;
	uint32_t protection;
	uint32_t flags;
	char path[];
};

static struct mapping_change describe_mapping(const struct perf_event_header *header)
{
	const struct mmap2_body *body = (const void *)(header + 1);

	return (struct mapping_change){
		.start = body->start,
		.end = body->start + body->size,
		.file_offset = body->inode ? body->file_offset : 0,
		.device = makedev(body->major, body->minor),
		.inode = body->inode,
		.path = body->path,
	};
}

static enum bpf_perf_event_ret on_record(void *context, int cpu, struct perf_event_header *header)
{
	struct mapping_watch *watch = context;
	const struct task_ids *ids = (const void *)(header + 1);
	struct process_change event = { .pid = (pid_t)ids->pid, .tid = (pid_t)ids->tid };

	(void)cpu;
	memcpy(&event.time, (char *)header + header->size - sizeof(event.time), sizeof(event.time));
	event.time += watch->clock_offset;
	if (header->size <= watch->safe_bytes)
		watch->whole_until = MAX(watch->whole_until, event.time);
	watch->safe_bytes -= MIN(watch->safe_bytes, header->size);
	if (header->type == PERF_RECORD_MMAP2 && ids->pid) {
		event.type = CHANGE_MAP;
		event.mapping = describe_mapping(header);
	} else if (header->type == PERF_RECORD_COMM &&
		   (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		event.type = CHANGE_EXEC_BEGIN;
	} else {
		return LIBBPF_PERF_EVENT_CONT;
	}
	change_queue_add(watch->changes, &event);
	return LIBBPF_PERF_EVENT_CONT;
}

struct error *mapping_watch_open(struct change_queue *changes, uint64_t clock_offset,
				 struct mapping_watch **out)
{
	int cpu_count = libbpf_num_possible_cpus();
	uint32_t pages = (cpu_count <= FEW_CPUS ? 2 : 1) * BYTES_PER_CPU / getpagesize();
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = BYTES_PER_CPU / 4,
	};
	struct mapping_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return error_oom();
	watch->changes = changes;
	watch->pulled_at = monotonic_ns();
	watch->clock_offset = clock_offset;
	watch->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mapping_events", sizeof(int),
				       sizeof(int), (uint32_t)cpu_count, NULL);
	if (watch->map_fd >= 0)
		watch->buffers = perf_buffer__new_raw(watch->map_fd, pages, &attributes, on_record,
						      watch, NULL);
	if (!watch->buffers) {
		struct error *error =
			kernel_buffer_refusal(errno, "asking the kernel for mapping events");

		mapping_watch_free(watch);
		return error;
	}
	*out = watch;
	return NULL;
}

void mapping_watch_free(struct mapping_watch *watch)
{
	if (!watch)
		return;
	perf_buffer__free(watch->buffers);
	if (watch->map_fd >= 0)
		close(watch->map_fd);
	free(watch);
}

int mapping_watch_fd(const struct mapping_watch *watch)
{
	return perf_buffer__epoll_fd(watch->buffers);
}

/* The kernel reports a loss only with the next record that fits, which may come long after the
 * samples that the loss concerns. So a buffer that was nearly full counts as a loss itself. */
static void pull_buffer(struct mapping_watch *watch, size_t index)
{
	struct perf_event_mmap_page *page;
	size_t size;

	if (perf_buffer__buffer(watch->buffers, (int)index, (void **)&page, &size) != 0)
		return;

	uint64_t tail = page->data_tail;
	if (__atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) == tail)
		return;
	watch->safe_bytes = size - LARGEST_WRITE_BYTES;
	watch->whole_until = watch->pulled_at;
	perf_buffer__consume_buffer(watch->buffers, index);
	/* The kernel must see the room that was made before its position is read. */
	__atomic_fetch_add(&page->data_tail, 0, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - tail > size - LARGEST_WRITE_BYTES)
		change_queue_add(watch->changes,
				 &(struct process_change){ .type = CHANGE_LOST,
							   .time = watch->whole_until,
							   .maps_lost_until = monotonic_ns() });
}

void mapping_watch_pull(struct mapping_watch *watch)
{
	uint64_t now = monotonic_ns();

	for (size_t i = 0; i < perf_buffer__buffer_cnt(watch->buffers); i++)
		pull_buffer(watch, i);
	watch->pulled_at = now;
}
