#pragma once

/* Finding which asyncio tasks wait for which, also through gather(), wait() and task groups. */

#include "python/tasks/tasks.h"

/* Fills in who waits for each task. False when memory runs out. */
bool task_waiters_find(struct object_reader *reader, struct python_tasks *tasks);

/* Whether a task that has been read waits for other tasks, in one of those ways. */
bool task_waits_for_tasks(struct object_reader *reader, const struct python_task *task);
