#include <errno.h>

#include "api/attachment.h"
#include "api/stack.h"
#include "snapshot/snapshots.h"

ASSERT_SAME_VALUE(STACKTAP_STATE_RUNNING, THREAD_RUNNING);
ASSERT_SAME_VALUE(STACKTAP_STATE_RUNNABLE, THREAD_RUNNABLE);
ASSERT_SAME_VALUE(STACKTAP_STATE_SLEEPING, THREAD_SLEEPING);
ASSERT_SAME_VALUE(STACKTAP_STATE_DISK, THREAD_DISK);
ASSERT_SAME_VALUE(STACKTAP_STATE_STOPPED, THREAD_STOPPED);
ASSERT_SAME_VALUE(STACKTAP_STATE_ZOMBIE, THREAD_ZOMBIE);
ASSERT_SAME_VALUE(STACKTAP_GIL_ABSENT, GIL_ABSENT);
ASSERT_SAME_VALUE(STACKTAP_GIL_HELD, GIL_HELD);
ASSERT_SAME_VALUE(STACKTAP_GIL_WAITING, GIL_WAITING);
ASSERT_SAME_VALUE(STACKTAP_GIL_RELEASED, GIL_RELEASED);

struct stacktap_snapshot {
	struct attachment attachment;
	struct snapshot inner; /* of one process */
	struct shaping *default_shaping;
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

struct stacktap_error *stacktap_snapshot_take(pid_t pid, enum stacktap_frames frames,
					      struct stacktap_snapshot **out)
{
	struct stacktap_snapshot *snapshot = calloc(1, sizeof(*snapshot));
	struct error *error = snapshot ? take(snapshot, pid, frames) : error_oom();

	if (error)
		stacktap_snapshot_free(snapshot);
	else
		*out = snapshot;
	return error_to_public(error);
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
