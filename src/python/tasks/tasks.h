#pragma once

/* Reading all of a process's asyncio tasks and greenlets, each with its state, its await chain and
 * its waiters. */

#include "base/frame.h"
#include "base/pool.h"
#include "python/objects/locals.h"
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
	PYTHON_WAIT_JOIN,       /* for a greenlet of gevent's */
};

struct python_waiter {
	size_t task;          /* an index into the same list */
	enum python_wait how; /* where they nest, the one nearest to the awaited task */
};

struct python_task {
	const char *name; /* the target's raw bytes, like the strings of frames */
	enum python_task_state state;
	bool is_greenlet;
	/* The await chain, outermost first. A marker stands for each awaitable that has no frame,
	 * and ends a chain that is too deep. A Python frame's `address` is 1 more than its place
	 * here. */
	frame_list frames;
	stack_locals locals; /* on request, for each of `frames` as they were read */
	VECTOR(struct python_waiter) waiters;

	/* Addresses in the target. */
	uint64_t address;
	uint64_t awaited;         /* a future, or 0 */
	uint64_t root_frame;      /* of its own coroutine; 0 if that is not written in Python */
	uint64_t innermost_frame; /* leaving out that of a future's own __await__ */
	size_t innermost_index;
};

/* What a list of tasks can lack, and why. */
enum python_tasks_flaw {
	PYTHON_TASKS_LATE = 1 << 0,
	PYTHON_TASKS_TOO_MANY = 1 << 1,
	PYTHON_TASKS_MOVING = 1 << 2,
	PYTHON_TASKS_UNKNOWN_CLASS = 1 << 3,
	PYTHON_TASKS_LACK_WAITERS = 1 << 4,
	PYTHON_TASKS_LACK_LOCALS = 1 << 5,
	PYTHON_TASKS_LAST_FLAW = PYTHON_TASKS_LACK_LOCALS,
	/* With one of these, whole tasks are missing. */
	PYTHON_TASKS_MISSING = PYTHON_TASKS_LACK_WAITERS - 1,
};

/* The tasks of one process. The list owns all that it points to, and a zeroed one is empty. */
struct python_tasks {
	VECTOR(struct python_task) list; /* in no particular order */
	unsigned int flaws;              /* of enum python_tasks_flaw */
	bool has_greenlets;              /* their library has been imported */
	struct pool strings;
};

struct python_task_options {
	size_t max_depth;
	bool with_locals;
	uint64_t time_ns; /* after which it gives what it has; 0 to bound the reads instead */
};

/* Fills an empty list with the unfinished tasks of all loops, unless `asyncio` is NULL, and the
 * greenlets. Each task is as it was at some moment during the call, not all at the same one. It
 * belongs in a worker. */
void python_read_tasks(const struct python_runtime *runtime, const struct memory *memory,
		       const struct python_asyncio *asyncio,
		       const struct python_task_options *options, struct python_tasks *tasks);

/* One flaw, as a clause. */
const char *python_tasks_flaw_text(enum python_tasks_flaw flaw);

void python_tasks_clear(struct python_tasks *tasks);

/* As Python spells it: "await", "gather", "TaskGroup". */
const char *python_wait_name(enum python_wait how);
