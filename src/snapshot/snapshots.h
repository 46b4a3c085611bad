#pragma once

/* Takes a snapshot of a collector's processes, and names its frames. */

#include "shape/shaping.h"
#include "snapshot/inspection.h"

/* Appends the collector's processes, by id, without stopping them, and finds their deadlocks. The
 * collector must have been opened with `scans_threads`. */
MUST_USE struct error *snapshot_take(struct collector *collector,
				     const struct snapshot_options *options,
				     struct snapshot *snapshot);

/* Gives the threads their frames, and shapes those and the tasks'. They last until the collector
 * is reset or freed. */
MUST_USE struct error *snapshot_name(struct collector *collector, const struct shaping *shaping,
				     struct snapshot *snapshot);

/* The same for one thread. */
MUST_USE struct error *snapshot_name_thread(struct collector *collector,
					    const struct shaping *shaping,
					    struct snapshot *snapshot,
					    struct thread_snapshot *thread);

/* For a process that ended between being attached to and being read. */
MUST_USE struct error *snapshot_error_ended(pid_t pid);
