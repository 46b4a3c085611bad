#pragma once

/* Which interpreters a watch has met, so that it can say why it saw no Python exception. */

#include "process/processes.h"
#include "watch/gaps.h"

/* A zeroed one has met none. */
struct python_sightings {
	bool has_any;
	bool has_readable; /* one whose exceptions can be read */
	pid_t too_old;     /* a process with another, or 0 */
};

void python_sightings_add(struct python_sightings *sightings, const struct process *process);

/* Adds the gaps of a rule for Python's exceptions. `unread` is as watch_programs_unread(). */
void python_sightings_explain(const struct python_sightings *sightings, bool has_probe,
			      uint64_t unread, struct watch_gaps *gaps);
