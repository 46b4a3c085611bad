#pragma once

/* Finds the children of any number of processes by one pass over /proc. */

#include "process/procfs.h"

struct child_link {
	pid_t waiter; /* a parent, or the thread that traces it */
	pid_t pid;
	bool is_traced;
};

/* Zeroed at first. */
struct children {
	VECTOR(struct child_link) links; /* by waiter */
	bool is_listed;
	bool is_cut;
};

/* Appends the children of a process. With a `known_as` other than 0, only the one that the process
 * knows by that id. False if some may be missing. */
bool children_find(struct children *children, pid_t pid, pid_t known_as, pid_list *found);

/* Whether a thread traces a process. Its wait() then also ends when that one stops. */
bool children_are_traced_by(struct children *children, pid_t tid);

void children_clear(struct children *children);
