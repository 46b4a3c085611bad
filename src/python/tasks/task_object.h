#pragma once

/* Reading the members of a task or a future, whether it is _asyncio's or is written in Python. */

#include "python/tasks/asyncio.h"
#include "python/tasks/generator.h"

enum task_kind {
	TASK_NONE, /* no task, or of a class whose members are not known */
	TASK_IN_C,
	TASK_IN_PYTHON,
	TASK_GREENLET, /* which task_kind_of() never gives: see greenlet.h */
};

struct task_members {
	uint64_t coroutine; /* 0 if the task has been freed */
	uint64_t awaited;   /* a future, or 0 */
};

enum task_kind task_kind_of(struct object_reader *reader, const struct object *object);

struct task_members task_members_of(struct object_reader *reader,
				    const struct python_asyncio *asyncio, uint64_t task,
				    enum task_kind kind);

/* The caller frees it. NULL if it cannot be read. */
char *task_name_of(struct object_reader *reader, const struct python_asyncio *asyncio,
		   uint64_t task, enum task_kind kind);

/* The state of its coroutine. An opaque one does not tell that, but its task does. */
enum await_state task_await_state(struct object_reader *reader,
				  const struct python_asyncio *asyncio, uint64_t task,
				  enum task_kind kind, struct task_members members,
				  enum await_state of_coroutine);

/* Appends what a future will call when it is done. */
void future_read_callbacks(struct object_reader *reader, const struct object *future,
			   object_addresses *callbacks);

/* The object to which a callback is bound, if it is a method of either language. */
bool callback_load_owner(struct object_reader *reader, uint64_t callback, struct object *owner);

/* Whether a future will wake this task and no other. */
bool future_wakes_only(struct object_reader *reader, uint64_t future, uint64_t task);
