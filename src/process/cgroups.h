#pragma once

/* Finds a cgroup of version 2, and lists the processes in it. */

#include "process/procfs.h"

/* Opens a directory of the cgroup v2 file system, or a cgroup as /proc/PID/cgroup names it. What
 * this process cannot see is looked for as process 1 sees it. */
MUST_USE struct error *cgroup_open(const char *path, int *fd, uint64_t *id);

bool cgroup_is_removed(int fd);

/* Appends the processes in a cgroup and its descendants that this PID namespace can see. */
MUST_USE struct error *cgroup_list_processes(int fd, pid_list *ids);
