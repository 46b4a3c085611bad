#pragma once

/* Reads the mappings that a process already has, since the kernel reports only new ones. */

#include "capture/change_queue.h"
#include "process/worker.h"

/* Reads a process's executable mappings from /proc and adds them to the queue, as if they had
 * been made just now. Gives 0 or an errno value: ETIMEDOUT if the target blocked the read. */
int maps_scan(struct worker **worker, pid_t pid, uint64_t timeout_ns, struct change_queue *changes);

#define MAX_MAPS_BYTES (64 << 20)

/* Opens /proc/TID/maps, or gives -1. Reading it belongs in a worker. */
int maps_open(pid_t tid);

struct maps_line {
	struct mapping_change mapping;
	bool is_writable;
	bool is_executable;
	bool is_private;
};

/* Parses one line of /proc/PID/maps, to which the result's path points. False if it describes no
 * mapping. */
bool maps_parse_line(const char *line, struct maps_line *parsed);
