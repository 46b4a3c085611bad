#pragma once

/* Attaches a BPF program to a perf event, with a number that the program can ask for: its cookie.
 * bpf/cookies.h is the other side. */

#include <linux/perf_event.h>

#include "base/util.h"
#include "bpf/events/records.h"

struct perf_program {
	int fd;
	bool lacks_cookies; /* the kernel does, so the event's own attributes carry the number */
};

/* Call one of these before the event is opened. */
void perf_program_mark_timer(struct perf_program program, struct perf_event_attr *attributes,
			     uint64_t cookie);

/* The path for a uprobe on an open file. The cookie is below MAX_EVENT_RULES. */
#define PROBE_PATH_SIZE (MAX_EVENT_RULES + 32)
void perf_program_probe_path(struct perf_program program, char path[PROBE_PATH_SIZE], int file_fd,
			     uint32_t cookie);

/* Gives a descriptor that keeps the event open and the program attached. Negative, with errno, on
 * failure. */
int perf_program_attach(struct perf_program program, int event_fd, uint64_t cookie);
