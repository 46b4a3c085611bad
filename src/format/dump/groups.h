#pragma once

/* Grouping the threads or tasks of a dump whose stacks are alike, so that each stack is printed
 * once. */

#include "profile/snapshot.h"

/* A thread or a task, with its stack. */
struct dump_item {
	const struct process_snapshot *process;
	const struct thread_snapshot *thread; /* one of these two is NULL */
	const struct python_task *task;
	const struct frame *frames;
	size_t frame_count;
	const stack_locals *locals;
};

/* Items whose stacks would be printed alike. */
typedef VECTOR(struct dump_item) dump_group;

typedef VECTOR(dump_group) dump_groups;

/* Fills an empty list with the threads, or else the tasks. The rarest stack comes first; with
 * `lists_all` each item is alone. */
MUST_USE struct error *dump_groups_gather(const struct snapshot *snapshot, bool of_tasks,
					  bool lists_all, dump_groups *groups);

#define MAX_SHARED_VALUE 128

/* A value as a group shows it. `<Thread 'worker-1'>` in the thread of that name becomes `<Thread>`,
 * in `buffer`, or else no two threads of a pool would be alike. */
const char *dump_shared_value(const struct dump_item *item, const char *value,
			      char buffer[MAX_SHARED_VALUE]);

void dump_groups_clear(dump_groups *groups);
