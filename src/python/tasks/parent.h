#pragma once

/* Finding the task that waits for a given one, by following what that will call when it is done.
 * It needs no list of all tasks, unlike waiters.h, and gives only one waiter. */

#include "python/objects/object.h"

struct task_parent {
	uint64_t task;    /* 0 if none waits */
	uint64_t awaited; /* the future that it must be found waiting for */
	bool is_shared;   /* others wait too */
};

struct task_parent task_parent_of(struct object_reader *reader, uint64_t task);
