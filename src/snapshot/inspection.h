#pragma once

/* Reads what a snapshot shows beside the stacks: the command line, system calls, the GIL, locals
 * and tasks. */

#include "profile/snapshot.h"
#include "snapshot/thread_stacks.h"

struct snapshot_options {
	enum frame_selection selection;
	bool with_locals;
	bool with_tasks;
	pid_t skipped; /* a process to leave out, or 0 */
};

/* Fills `process`, whose threads are those of `entries`, with all that has to be read from the
 * target besides the stacks. If the target blocks that, the rest is still filled in. */
MUST_USE struct error *inspect_process(struct collector *collector,
				       const struct snapshot_options *options,
				       const struct thread_stack *entries, size_t count,
				       struct process_snapshot *process);
