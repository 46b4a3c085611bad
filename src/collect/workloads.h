#pragma once

/* The workloads that have been seen, each stored once. Their names are looked up by jobs, many at a
 * time, and are filled in where they stand. Without containers, no job ever runs. */

#include "base/table.h"
#include "native/module.h"
#include "process/source.h"

/* One is empty if all but `source` is zeroed. */
struct workloads {
	struct process_source *source;
	struct table known;
	struct table owners;
	size_t lookup_count; /* of those under way */
	uint64_t due_at;     /* 0 unless a name is still sought */
};

/* The workload of a process, whose arguments are as for the source's find_workload(). It lasts
 * until workloads_age(). NULL without memory. */
const struct workload *workloads_find(struct workloads *workloads, pid_t pid, uint64_t cgroup);

/* Starts the look-ups that are due. Their results come with the source's `file_worker`. */
void workloads_seek_names(struct workloads *workloads);

/* For a result that is about to be made: seeks the names that are missing, and waits with the
 * patience of `modules`. */
void workloads_await_names(struct workloads *workloads, const struct modules *modules);

/* Forgets those that have not been found since the last call. The others keep their names, which
 * are read again on their next use, since a container can be renamed. */
void workloads_age(struct workloads *workloads);

/* Only once the source's `file_worker` is not collected from any more. */
void workloads_clear(struct workloads *workloads);
