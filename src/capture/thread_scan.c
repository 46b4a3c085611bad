#include "capture/thread_scan.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/cursor.h"
#include "capture/features.h"
#include "capture/kernel_support.h"

/* The size of the kernel's own buffer. */
#define READ_BYTES (8 * PAGE_BYTES)

static void close_links(struct thread_scan *scan)
{
	vector_for_each(link, &scan->links)
		close(link->fd);
	scan->links.count = 0;
}

/* A link holds only the number, so it cannot go stale. Negative, with errno, on failure. */
static int link_for(struct thread_scan *scan, const struct programs *programs, pid_t pid)
{
	union bpf_iter_link_info filter = { .task.pid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &filter,
		    .iter_info_len = sizeof(filter));

	vector_for_each(link, &scan->links) {
		if (link->pid == pid)
			return link->fd;
	}
	if (scan->links.count > MAX_SINGLY_SCANNED)
		close_links(scan);
	if (!vector_reserve(&scan->links, scan->links.count + 1))
		return -1;

	int fd = bpf_link_create(programs_scanner_fd(programs), 0, BPF_TRACE_ITER, &options);
	if (fd >= 0)
		scan->links.items[scan->links.count++] = (struct scanner_link){ pid, fd };
	return fd;
}

static struct error *append_output(struct thread_scan *scan, const struct programs *programs,
				   pid_t pid)
{
	int link = link_for(scan, programs, pid);
	AUTO_CLOSE int output = link < 0 ? -1 : bpf_iter_create(link);

	if (output < 0)
		return kernel_refusal(errno, "listing threads");
	for (;;) {
		if (!vector_reserve(&scan->bytes, scan->bytes.count + READ_BYTES))
			return error_oom();

		ssize_t size = read(output, scan->bytes.items + scan->bytes.count, READ_BYTES);
		if (size == 0)
			return NULL;
		if (size > 0)
			scan->bytes.count += (size_t)size;
		else if (errno != EAGAIN && errno != EINTR)
			return kernel_refusal(errno, "listing threads");
	}
}

static bool take_thread(struct cursor *cursor, struct scanned_thread *thread)
{
	thread->status = (const void *)cursor_take(cursor, sizeof(*thread->status));
	thread->detail = thread->status && thread->status->has_detail
				 ? (const void *)cursor_take(cursor, sizeof(*thread->detail))
				 : NULL;
	if (thread->detail)
		cursor_take(cursor, thread->detail->record.kernel_count * sizeof(uint64_t));
	return !cursor->failed;
}

/* The pass over one process ends early, with no error, if a thread exits under it. */
static bool is_complete(const struct thread_scan *scan, size_t start)
{
	struct cursor cursor = cursor_over(scan->bytes.items + start, scan->bytes.count - start);
	struct scanned_thread thread;
	uint32_t expected = 0;
	uint32_t found = 0;

	for (; take_thread(&cursor, &thread); found++)
		expected = MAX(expected, thread.status->thread_count);
	return found >= expected;
}

static struct error *gather(struct thread_scan *scan, const struct programs *programs,
			    const pid_t *pids, size_t count)
{
	bool is_whole = count <= MAX_SINGLY_SCANNED &&
			!(count && programs_lacking_features(programs) & FEATURE(PROCESS_SCANS));

	scan->bytes.count = 0;
	for (size_t i = 0; is_whole && i < count; i++) {
		size_t start = scan->bytes.count;

		TRY(append_output(scan, programs, pids[i]));
		is_whole = is_complete(scan, start);
	}
	if (is_whole)
		return NULL;
	scan->bytes.count = 0;
	return append_output(scan, programs, 0);
}

static int by_ids(const void *left, const void *right)
{
	const struct thread_status *first = ((const struct scanned_thread *)left)->status;
	const struct thread_status *second = ((const struct scanned_thread *)right)->status;

	return first->pid != second->pid ? (int)(first->pid - second->pid)
					 : (int)(first->tid - second->tid);
}

struct error *thread_scan_run(struct thread_scan *scan, struct programs *programs,
			      const pid_t *pids, size_t count, bool wants_details)
{
	struct scanned_thread thread;
	bool is_sorted = true;

	scan->threads.count = 0;
	programs_want_details(programs, wants_details);
	TRY(gather(scan, programs, pids, count));

	struct cursor cursor = cursor_over(scan->bytes.items, scan->bytes.count);
	while (take_thread(&cursor, &thread)) {
		size_t known = scan->threads.count;

		is_sorted &= !known || by_ids(&scan->threads.items[known - 1], &thread) < 0;
		if (!vector_push(&scan->threads, thread))
			return error_oom();
	}
	if (!is_sorted)
		vector_sort(&scan->threads, by_ids);
	return NULL;
}

const struct thread_status *thread_scan_find(const struct thread_scan *scan, uint32_t pid,
					     uint32_t tid)
{
	struct scanned_thread key = { &(struct thread_status){ .pid = pid, .tid = tid }, NULL };
	const struct scanned_thread *found =
		scan->threads.count ? bsearch(&key, scan->threads.items, scan->threads.count,
					      sizeof(key), by_ids)
				    : NULL;

	return found ? found->status : NULL;
}

void thread_scan_clear(struct thread_scan *scan)
{
	close_links(scan);
	vector_free(&scan->links);
	vector_free(&scan->threads);
	vector_free(&scan->bytes);
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[] = {
		[THREAD_RUNNING] = "running",   [THREAD_RUNNABLE] = "runnable",
		[THREAD_SLEEPING] = "sleeping", [THREAD_DISK] = "disk",
		[THREAD_STOPPED] = "stopped",   [THREAD_ZOMBIE] = "zombie",
		[THREAD_UNKNOWN] = "unknown",
	};

	return names[state];
}
