#pragma once

/* Finding where an interpreter keeps its asyncio tasks, and listing and naming them. */

#include "python/objects/object.h"

/* Where a process's main interpreter keeps its asyncio tasks. It holds no pointers, and stays true
 * for as long as that interpreter lives. */
struct python_asyncio {
	uint64_t interpreter;
	uint64_t weak_tasks;  /* a set of weak references; from 3.14 only to tasks not made in C */
	uint64_t eager_tasks; /* a set: 3.12 and 3.13 */
	struct py_asyncio running; /* for the walker */

	/* Offsets. */
	uint32_t task_awaited;
	uint32_t task_coroutine;
	uint32_t task_name;
	/* From 3.14 tasks are linked in rings. */
	uint32_t task_ring;
	uint32_t interpreter_ring;
	uint32_t thread_ring;
};

enum python_asyncio_status {
	PYTHON_ASYNCIO_FOUND,
	PYTHON_ASYNCIO_NOT_IMPORTED, /* so there are no tasks, for now */
	PYTHON_ASYNCIO_TOO_OLD,
	PYTHON_ASYNCIO_NOT_ACCELERATED,
	PYTHON_ASYNCIO_UNREADABLE,
};

/* The search looks through sys.modules, so keep its result. It belongs in a worker. */
enum python_asyncio_status python_asyncio_find(const struct python_runtime *runtime,
					       const struct memory *memory,
					       struct python_asyncio *asyncio);

/* Why there are no tasks to show, as a clause. NULL for PYTHON_ASYNCIO_FOUND. */
const char *python_asyncio_obstacle(enum python_asyncio_status status);

/* What the walker has found, as text. The caller frees it. NULL without memory. */
char *python_task_name(const struct py_task *task);

/* The rest is for the readers of tasks. */

/* Appends the addresses of all tasks, among them some that are done. False if some are missing. */
bool asyncio_list_tasks(struct object_reader *reader, const struct python_asyncio *asyncio,
			object_addresses *tasks);

/* Whether it is a task made in C, or of a subclass of that. */
bool asyncio_is_task(struct object_reader *reader, const struct object *object);

/* The caller frees it. NULL if it cannot be read. */
char *asyncio_task_name(struct object_reader *reader, const struct python_asyncio *asyncio,
			uint64_t task);

#define ASYNCIO_MAX_TASKS 100000
