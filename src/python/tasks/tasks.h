#pragma once

/* Reading all of a process's asyncio tasks, each with its state, its await chain and its
 * waiters. */

#include "base/frame.h"
#include "base/pool.h"
#include "python/tasks/asyncio.h"

enum python_task_state {
	PYTHON_TASK_WAITING,     /* for a future */
	PYTHON_TASK_READY,       /* for its turn on the loop */
	PYTHON_TASK_NOT_STARTED, /* likewise, for its first */
	PYTHON_TASK_RUNNING,     /* it has no frames here: they are on its thread's stack */
};

enum python_wait {
	PYTHON_WAIT_AWAIT,
	PYTHON_WAIT_GATHER,
	PYTHON_WAIT_WAIT,
	PYTHON_WAIT_WAIT_FOR,
	PYTHON_WAIT_SHIELD,
	PYTHON_WAIT_TASK_GROUP, /* which may not have come to its end yet */
};

struct python_waiter {
	size_t task;          /* an index into the same list */
	enum python_wait how; /* where they nest, the one nearest to the awaited task */
};

struct python_task {
	const char *name; /* the target's raw bytes, like the strings of frames */
	enum python_task_state state;
	/* The await chain, outermost first. It ends early at a coroutine that is not written in
	 * Python, and with a marker where it is too deep. */
	VECTOR(struct frame) frames;
	VECTOR(struct python_waiter) waiters;

	/* Addresses in the target. */
	uint64_t address;
	uint64_t awaited;    /* a future, or 0 */
	uint64_t root_frame; /* of its own coroutine; 0 if that is not written in Python */
	uint64_t innermost_frame;
};

/* The tasks of one process. The list owns all that it points to, and a zeroed one is empty. */
struct python_tasks {
	VECTOR(struct python_task) list; /* in no particular order */
	size_t foreign_count;            /* tasks left out because _asyncio did not make them */
	bool is_incomplete;              /* there were too many, or some would not hold still */
	struct pool strings;
};

/* Fills an empty list with the unfinished tasks of all loops. Each task is as it was at some moment
 * during the call, not all at the same one. It belongs in a worker. */
void python_read_tasks(const struct python_runtime *runtime, const struct memory *memory,
		       const struct python_asyncio *asyncio, struct python_tasks *tasks);

void python_tasks_clear(struct python_tasks *tasks);

/* As Python spells it: "await", "gather", "TaskGroup". */
const char *python_wait_name(enum python_wait how);
