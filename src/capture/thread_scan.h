#pragma once

/* A thread scan asks the kernel for the state of every observed thread, and for the registers and
 * kernel stack of those that are off the CPU. */

#include "base/vector.h"
#include "capture/programs.h"

struct scanned_thread {
	const struct thread_status *status;
	const struct thread_detail *detail; /* NULL if it is on a CPU, or is settled */
};

static inline const uint64_t *scanned_kernel_addresses(const struct thread_detail *detail)
{
	return (const uint64_t *)(detail + 1);
}

struct scanner_link {
	pid_t pid; /* 0 stands for every process */
	int fd;
};

/* The observed threads at one moment, by process and then by id. A zeroed one is empty. */
struct thread_scan {
	VECTOR(struct scanned_thread) threads;
	VECTOR(uint8_t) bytes;
	VECTOR(struct scanner_link) links; /* kept, since making one costs more than a small scan */
};

/* With more processes than this, one pass over all tasks is quicker than one for each. */
#define MAX_SINGLY_SCANNED 8

/* Replaces the contents. `pids` are the observed processes; if there are more than
 * MAX_SINGLY_SCANNED only their number counts. */
MUST_USE struct error *thread_scan_run(struct thread_scan *scan, struct programs *programs,
				       const pid_t *pids, size_t count, bool wants_details);

/* NULL if the thread was not in the scan. */
const struct thread_status *thread_scan_find(const struct thread_scan *scan, uint32_t pid,
					     uint32_t tid);

void thread_scan_clear(struct thread_scan *scan);

/* A state's name as users see it: "running", "disk". */
const char *thread_state_name(enum thread_state state);
