#include <errno.h>

#include "api/attachment.h"
#include "api/stack.h"
#include "snapshot/core_snapshot.h"

ASSERT_SAME_VALUE(STACKTAP_STATE_RUNNING, THREAD_RUNNING);
ASSERT_SAME_VALUE(STACKTAP_STATE_RUNNABLE, THREAD_RUNNABLE);
ASSERT_SAME_VALUE(STACKTAP_STATE_SLEEPING, THREAD_SLEEPING);
ASSERT_SAME_VALUE(STACKTAP_STATE_DISK, THREAD_DISK);
ASSERT_SAME_VALUE(STACKTAP_STATE_STOPPED, THREAD_STOPPED);
ASSERT_SAME_VALUE(STACKTAP_STATE_ZOMBIE, THREAD_ZOMBIE);
ASSERT_SAME_VALUE(STACKTAP_STATE_UNKNOWN, THREAD_UNKNOWN);
ASSERT_SAME_VALUE(STACKTAP_GIL_ABSENT, GIL_ABSENT);
ASSERT_SAME_VALUE(STACKTAP_GIL_HELD, GIL_HELD);
ASSERT_SAME_VALUE(STACKTAP_GIL_WAITING, GIL_WAITING);
ASSERT_SAME_VALUE(STACKTAP_GIL_RELEASED, GIL_RELEASED);
ASSERT_SAME_VALUE(STACKTAP_WAIT_NONE, WAIT_NONE);
ASSERT_SAME_VALUE(STACKTAP_WAIT_LOCK, WAIT_LOCK);
ASSERT_SAME_VALUE(STACKTAP_WAIT_THREAD, WAIT_THREAD);
ASSERT_SAME_VALUE(STACKTAP_WAIT_PROCESS, WAIT_PROCESS);
ASSERT_SAME_VALUE(STACKTAP_WAIT_PIPE, WAIT_PIPE);
ASSERT_SAME_VALUE(STACKTAP_WAIT_FILE_LOCK, WAIT_FILE_LOCK);

struct stacktap_snapshot {
	struct attachment attachment;
	struct snapshot inner; /* of one process */
	struct shaping *default_shaping;
	VECTOR(char *) warnings; /* of reading a core */
};

static struct error *take(struct stacktap_snapshot *snapshot, pid_t pid,
			  enum stacktap_frames frames)
{
	TRY(shaping_new(&snapshot->default_shaping));
	TRY(attachment_open(&snapshot->attachment, pid, frames,
			    &(struct capture_options){ .scans_threads = true }));
	TRY(snapshot_take(snapshot->attachment.collector,
			  &(struct snapshot_options){ .selection = (enum frame_selection)frames },
			  &snapshot->inner));
	return snapshot->inner.processes.count ? NULL : snapshot_error_ended(pid);
}

static struct stacktap_error *hand_over(struct stacktap_snapshot *snapshot, struct error *error,
					struct stacktap_snapshot **out)
{
	if (error)
		stacktap_snapshot_free(snapshot);
	else
		*out = snapshot;
	return error_to_public(error);
}

struct stacktap_error *stacktap_snapshot_take(pid_t pid, enum stacktap_frames frames,
					      struct stacktap_snapshot **out)
{
	struct stacktap_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	return hand_over(snapshot, snapshot ? take(snapshot, pid, frames) : error_oom(), out);
}

static void keep_warning(void *context, enum log_level level, const char *message)
{
	struct stacktap_snapshot *snapshot = context;
	char *copy = level == LOG_LEVEL_WARNING ? strdup(message) : NULL;

	if (copy && !vector_push(&snapshot->warnings, copy))
		free(copy);
}

static struct error *read_core(struct stacktap_snapshot *snapshot, const char *path,
			       const char *root, enum stacktap_frames frames)
{
	const struct logger logger = { keep_warning, snapshot };
	const struct collector_options options = { .capture.logger = &logger };

	TRY(attachment_check_frames(frames));
	TRY(shaping_new(&snapshot->default_shaping));
	TRY(core_collector_open(path, root, &options, &snapshot->attachment.collector));
	return core_snapshot_take(
		snapshot->attachment.collector,
		&(struct snapshot_options){ .selection = (enum frame_selection)frames },
		&snapshot->inner);
}

struct stacktap_error *stacktap_snapshot_read_core(const char *path, const char *root,
						   enum stacktap_frames frames,
						   struct stacktap_snapshot **out)
{
	struct stacktap_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	return hand_over(snapshot, snapshot ? read_core(snapshot, path, root, frames) : error_oom(),
			 out);
}

pid_t stacktap_snapshot_pid(const struct stacktap_snapshot *snapshot)
{
	return snapshot->inner.processes.items->pid;
}

int stacktap_snapshot_signal(const struct stacktap_snapshot *snapshot)
{
	return snapshot->inner.processes.items->signal.number;
}

pid_t stacktap_snapshot_signalled_thread(const struct stacktap_snapshot *snapshot)
{
	return snapshot->inner.processes.items->signalled_tid;
}

bool stacktap_snapshot_fault_address(const struct stacktap_snapshot *snapshot, uint64_t *address)
{
	const struct event_signal *signal = &snapshot->inner.processes.items->signal;

	if (signal->has_address)
		*address = signal->address;
	return signal->has_address;
}

const char *stacktap_snapshot_warning(const struct stacktap_snapshot *snapshot, size_t index)
{
	return index < snapshot->warnings.count ? snapshot->warnings.items[index] : NULL;
}

size_t stacktap_snapshot_size(const struct stacktap_snapshot *snapshot)
{
	return snapshot->inner.processes.items->threads.count;
}

static struct thread_snapshot *thread_at(const struct stacktap_snapshot *snapshot, size_t index)
{
	return index < stacktap_snapshot_size(snapshot)
		       ? &snapshot->inner.processes.items->threads.items[index]
		       : NULL;
}

const struct stacktap_thread *stacktap_snapshot_thread(const struct stacktap_snapshot *snapshot,
						       size_t index)
{
	return (const struct stacktap_thread *)thread_at(snapshot, index);
}

struct stacktap_error *stacktap_snapshot_stack(struct stacktap_snapshot *snapshot, size_t index,
					       const struct stacktap_shaping *shaping,
					       struct stacktap_stack **out)
{
	struct thread_snapshot *thread = thread_at(snapshot, index);

	if (!thread)
		return error_to_public(
			error_new(ERANGE, NULL, "the snapshot has no thread at index %zu", index));

	struct error *error =
		snapshot_name_thread(snapshot->attachment.collector,
				     shaping_from_public(shaping) ?: snapshot->default_shaping,
				     &snapshot->inner, thread);
	error = error ?: public_stack_new(&thread->frames, out);
	vector_free(&thread->frames);
	return error_to_public(error);
}

void stacktap_snapshot_free(struct stacktap_snapshot *snapshot)
{
	if (!snapshot)
		return;
	snapshot_clear(&snapshot->inner);
	attachment_clear(&snapshot->attachment);
	shaping_free(snapshot->default_shaping);
	vector_for_each(warning, &snapshot->warnings)
		free(*warning);
	vector_free(&snapshot->warnings);
	free(snapshot);
}

static const struct thread_snapshot *inside(const struct stacktap_thread *thread)
{
	return (const struct thread_snapshot *)thread;
}

pid_t stacktap_thread_id(const struct stacktap_thread *thread)
{
	return inside(thread)->tid;
}

const char *stacktap_thread_name(const struct stacktap_thread *thread)
{
	return inside(thread)->name;
}

enum stacktap_state stacktap_thread_state(const struct stacktap_thread *thread)
{
	return (enum stacktap_state)inside(thread)->state;
}

enum stacktap_gil stacktap_thread_gil(const struct stacktap_thread *thread)
{
	return (enum stacktap_gil)inside(thread)->gil;
}

enum stacktap_wait stacktap_thread_wait(const struct stacktap_thread *thread)
{
	return (enum stacktap_wait)inside(thread)->wait.kind;
}

pid_t stacktap_thread_awaited_process(const struct stacktap_thread *thread, size_t index)
{
	const struct thread_wait *wait = &inside(thread)->wait;

	if (index < wait->peers.count)
		return wait->peers.items[index].pid;
	return index ? 0 : wait->pid;
}

pid_t stacktap_thread_awaited_thread(const struct stacktap_thread *thread)
{
	return inside(thread)->wait.tid;
}

bool stacktap_thread_pipe_is_full(const struct stacktap_thread *thread)
{
	return inside(thread)->wait.is_pipe_full;
}

size_t stacktap_snapshot_deadlock_count(const struct stacktap_snapshot *snapshot)
{
	return snapshot->inner.deadlocks.count;
}

pid_t stacktap_snapshot_deadlock_thread(const struct stacktap_snapshot *snapshot, size_t deadlock,
					size_t index)
{
	const deadlock_list *all = &snapshot->inner.deadlocks;

	return deadlock < all->count && index < all->items[deadlock].count
		       ? all->items[deadlock].items[index].tid
		       : 0;
}
