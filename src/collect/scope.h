#pragma once

/* A scope is a target that is described rather than listed: all processes or a cgroup's, perhaps
 * narrowed by their command lines. BPF follows the newcomers, except that only user space can try a
 * pattern. */

#include "process/command_pattern.h"
#include "process/processes.h"
#include "process/procfs.h"

struct scope;

struct scope_options {
	const char *cgroup;  /* NULL for all processes */
	const char *pattern; /* may be NULL */
	struct programs *programs;
	struct processes *processes;
	const struct logger *logger;
};

/* Attaches the processes that are there now, and appends them to `attached`. */
MUST_USE struct error *scope_open(const struct scope_options *options, pid_list *attached,
				  struct scope **out);

/* Accepts NULL. */
void scope_free(struct scope *scope);

void scope_on_change(struct scope *scope, const struct process_change *change);

/* Attaches the newcomers that match. Call it when the stream has caught up. */
void scope_admit(struct scope *scope);

/* Whether its cgroup has been removed. */
bool scope_has_ended(const struct scope *scope);
