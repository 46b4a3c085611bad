#pragma once

/* Reads source lines, from each process's own file system and only from files that the process
 * could read itself. */

#include "base/frame.h"
#include "process/processes.h"

/* A zeroed one, with `processes` filled in, is empty. */
struct source_lines {
	struct processes *processes; /* must outlive it */

	struct table owners; /* by space */
	struct worker *worker;
	size_t bytes;
};

/* Notes who a process is and where, so that its files can be read after it has gone. */
void source_lines_add_process(struct source_lines *sources, const struct process *process);

/* For a process that has gone, and last was this user. Unless it was noted as such, it gets the
 * rights of that user and group alone. */
void source_lines_add_ended(struct source_lines *sources, const struct process *process, uid_t user,
			    gid_t group);

/* Removes those that `processes` no longer knows. */
void source_lines_remove_gone(struct source_lines *sources);

/* The line of a frame of that process, in UTF-8; valid until the next call. NULL if there is none.
 */
const char *source_lines_find(struct source_lines *sources, uint64_t space,
			      const struct frame *frame);

void source_lines_clear(struct source_lines *sources);
