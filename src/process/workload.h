#pragma once

/* A workload is the container, pod and unit of a process, as its cgroup's path tells them. */

#include <sys/types.h>

#include "bpf/records.h"

/* What a process's cgroup says about it. Each is empty where it does not apply. */
struct workload {
	char container[65];
	char pod[37];
	char unit[CGROUP_NAME_BYTES];
	/* These are in no cgroup's path. */
	char namespace[64];
	char pod_name[254];
	char container_name[256];
};

/* These fill in a zeroed workload: from a cgroup's path, from what BPF noted, and from /proc. */
void workload_from_path(struct workload *workload, const char *path);
void workload_from_names(struct workload *workload, const struct cgroup_names *names);
void workload_of_process(struct workload *workload, pid_t pid);
