#pragma once

/* Which interpreters a watch has met, so that it can say why it saw no Python exception. */

#include "collect/probe_search.h"
#include "process/processes.h"
#include "watch/gaps.h"

#define PYTHON_INLINED_GAP                                                                 \
	"could not watch Python code: its interpreter was compiled with PyTraceBack_Here " \
	"inlined; "                                                                        \
	"use another build, such as the distribution's"

/* A zeroed one has met none. */
struct python_sightings {
	bool has_any;
	bool has_readable; /* one whose exceptions can be read */
	pid_t too_old;     /* a process with another, or 0 */
};

void python_sightings_add(struct python_sightings *sightings, const struct process *process);

/* Adds the gaps of a rule for Python's exceptions. `unread` is as watch_programs_unread(). */
void python_sightings_explain(const struct python_sightings *sightings,
			      const struct probe_findings *findings, uint64_t unread,
			      struct watch_gaps *gaps);
