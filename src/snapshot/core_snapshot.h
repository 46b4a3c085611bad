#pragma once

/* Takes the snapshot of a core file. */

#include "snapshot/snapshots.h"

/* Opens a collector whose one process is the core's. `root` is NULL for this machine's. `*out` may
 * be set after a failure too, and is the caller's to free. */
MUST_USE struct error *core_collector_open(const char *path, const char *root,
					   const struct collector_options *options,
					   struct collector **out);

/* As snapshot_take(), for such a collector and an empty snapshot. It adds the signal. */
MUST_USE struct error *core_snapshot_take(struct collector *collector,
					  const struct snapshot_options *options,
					  struct snapshot *snapshot);
