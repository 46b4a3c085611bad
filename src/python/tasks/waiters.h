#pragma once

#include "python/tasks/tasks.h"

/* Fills in who waits for each task. False when memory runs out. */
bool task_waiters_find(struct object_reader *reader, struct python_tasks *tasks);
