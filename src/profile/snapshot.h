#pragma once

/* A snapshot is what every thread of some processes was doing at one moment. Strings are the
 * target's raw bytes. The frames borrow theirs from the collector that took the snapshot. */

#include "process/system_call.h"
#include "profile/event.h"
#include "profile/thread_labels.h"
#include "profile/thread_wait.h"
#include "python/objects/locals.h"
#include "python/tasks/tasks.h"
#include "stack/selection.h"

enum gil_state {
	GIL_ABSENT,
	GIL_HELD,
	GIL_WAITING,
	GIL_RELEASED,
};

struct thread_snapshot {
	pid_t tid;
	char *name;
	enum thread_state state;
	enum gil_state gil;
	const char *error; /* NULL unless its user stack could not be read */
	struct system_call call;
	struct thread_wait wait;
	uint64_t off_cpu_ns; /* 0 if unknown */
	uint64_t switches;   /* as in struct thread_status */
	uint32_t stack;      /* the collector's id for it */
	uint32_t python_frame_count;
	bool took_signal;  /* that led to a core */
	frame_list frames; /* outermost first; empty until the snapshot is named */
	/* On request, for each Python frame, outermost first. A Python frame's `address` is 1 more
	 * than its place here, so that it survives shaping. */
	stack_locals locals;
};

struct process_snapshot {
	pid_t pid;
	uint64_t space;
	char name[TASK_NAME_BYTES];
	char executable[EXECUTABLE_NAME_BYTES]; /* empty if it has none */
	struct workload workload;
	char *command;                          /* may be NULL */
	struct python_version python;           /* zeroed if it has none */
	char *error;                            /* NULL unless it could not be read */
	VECTOR(struct thread_snapshot) threads; /* by id */

	/* Each is 0 if unknown. */
	pid_t parent;
	uint64_t age_ns;
	uint64_t resident_bytes;

	/* Of a core. */
	struct event_signal signal; /* its number is 0 if none led to the core */
	pid_t signalled_tid;

	/* On request. */
	bool has_tasks;
	struct python_tasks tasks;
	const char *tasks_obstacle;
	bool is_unread;    /* the job that reads tasks and locals was given up on */
	bool lacks_locals; /* of some threads, for which there was no time */
};

typedef VECTOR(struct process_snapshot) process_snapshots;

struct thread_id {
	pid_t pid;
	pid_t tid;
};

/* Threads that wait for one another. In a simple cycle each waits for the next. */
typedef VECTOR(struct thread_id) thread_cycle;
typedef VECTOR(thread_cycle) deadlock_list;

/* A zeroed one is empty. */
struct snapshot {
	process_snapshots processes;
	/* Others that these wait for, and that wait in turn. Their threads have no stacks. */
	process_snapshots awaited;
	deadlock_list deadlocks;
	enum frame_selection selection; /* with which it was taken */
	struct pool names;              /* those that shaping made */
};

/* Ties the frames of a stack that had `python_count` Python frames to their locals. Call it before
 * shaping. */
void snapshot_link_locals(stack_locals *all, frame_list *frames, size_t python_count);

/* NULL unless the frame, one of the thread's or task's whose locals these are, has any. */
const python_locals *snapshot_locals(const stack_locals *all, const struct frame *frame);

/* These give NULL if there is none, also among those that are awaited. */
const struct process_snapshot *snapshot_find_process(const struct snapshot *snapshot, pid_t pid);
const struct thread_snapshot *process_find_thread(const struct process_snapshot *process,
						  pid_t tid);
const struct thread_snapshot *snapshot_find_thread(const struct snapshot *snapshot,
						   struct thread_id id);

/* Records that a process could not be read. */
MUST_USE struct error *snapshot_add_failure(struct snapshot *snapshot, pid_t pid,
					    const char *cause);

/* A profile that counts threads, and tasks if they were asked for. It is for the formats that have
 * no shape of their own for a snapshot. */
MUST_USE struct error *snapshot_to_profile(const struct snapshot *snapshot, struct profile **out);

void thread_snapshot_clear(struct thread_snapshot *thread);
void snapshot_clear(struct snapshot *snapshot);
