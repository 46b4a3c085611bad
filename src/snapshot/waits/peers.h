#pragma once

/* Finds the processes that threads wait for: children, the other ends of pipes, and the holders of
 * file locks. It asks /proc, and so is only for processes that are running. */

#include "profile/snapshot.h"

/* Fills the waits of the snapshot's sleeping threads. An awaited process that is not in the
 * snapshot is added to its `awaited` if it has one thread, which itself waits for a process. If
 * /proc blocks, nothing is filled in. */
MUST_USE struct error *peers_find(struct snapshot *snapshot);
