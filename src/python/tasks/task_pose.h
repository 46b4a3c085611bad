#pragma once

/* A pose is where a task or a greenlet is at one moment. The target runs on while it is read, so a
 * pose counts only if the next is the same. What is read between the two belongs to both. */

#include "python/tasks/greenlet.h"
#include "python/tasks/task_object.h"

/* Each is needed only for its own kind of task. */
struct task_libraries {
	const struct python_asyncio *asyncio;
	const struct greenlet_library *greenlets;
};

/* The first two members are the caller's to fill in. Clear `chain` afterwards. */
struct task_pose {
	uint64_t address;
	enum task_kind kind;
	struct task_members members; /* without a coroutine it has been freed */
	struct await_chain chain;
};

/* False if it was caught changing. */
bool task_pose_read(struct object_reader *reader, const struct task_libraries *libraries,
		    size_t max_depth, struct task_pose *pose);

bool task_pose_equals(const struct task_pose *left, const struct task_pose *right);

enum await_state task_pose_state(struct object_reader *reader,
				 const struct task_libraries *libraries,
				 const struct task_pose *pose);

/* The caller frees it. NULL if it cannot be read. */
char *task_pose_name(struct object_reader *reader, const struct task_libraries *libraries,
		     const struct task_pose *pose);
