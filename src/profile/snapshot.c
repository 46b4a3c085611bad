#include "profile/snapshot.h"

#include "base/clock.h"
#include "capture/thread_scan.h"

const python_locals *snapshot_locals(const struct thread_snapshot *thread,
				     const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON || frame->address - 1 >= thread->locals.count)
		return NULL;

	const python_locals *locals = &thread->locals.items[frame->address - 1];
	return locals->count ? locals : NULL;
}

struct error *snapshot_add_failure(struct snapshot *snapshot, pid_t pid, const char *cause)
{
	struct process_snapshot process = { .pid = pid, .error = strdup(cause) };

	if (process.error && vector_push(&snapshot->processes, process))
		return NULL;
	free(process.error);
	return error_oom();
}

static struct error *add_threads(const struct process_snapshot *process, struct profile *profile)
{
	const struct frame no_frames = frame_named(FRAME_MARKER, "[no frames]");
	const int64_t one = 1;

	vector_for_each(thread, &process->threads) {
		struct thread_identity identity = { process->pid, thread->tid, process->name,
						    thread->name, &process->workload };
		const char *state =
			thread->gil == GIL_WAITING ? "gil" : thread_state_name(thread->state);
		struct label labels[1 + MAX_THREAD_LABELS] = { { LABEL_STATE, state, 0 } };
		size_t count = 1 + thread_labels(&identity, labels + 1);

		TRY(profile_add(profile, thread->frames.count ? thread->frames.items : &no_frames,
				thread->frames.count ?: 1, labels, count, &one));
	}
	return NULL;
}

struct error *snapshot_to_profile(const struct snapshot *snapshot, struct profile **out)
{
	static const struct value_type type = { "threads", "count" };
	struct profile_header header = { &type, 1, type, 1, (int64_t)clock_ns(CLOCK_REALTIME), 0 };
	struct error *error = NULL;
	struct profile *profile;

	TRY(profile_new(&header, &profile));
	vector_for_each(process, &snapshot->processes)
		error = error ?: add_threads(process, profile);
	if (error)
		profile_free(profile);
	else
		*out = profile;
	return error;
}

static void clear_thread(struct thread_snapshot *thread)
{
	vector_for_each(locals, &thread->locals)
		python_locals_clear(locals);
	vector_free(&thread->locals);
	vector_free(&thread->frames);
	free(thread->call.object);
	free(thread->name);
}

void snapshot_clear(struct snapshot *snapshot)
{
	vector_for_each(process, &snapshot->processes) {
		vector_for_each(thread, &process->threads)
			clear_thread(thread);
		vector_free(&process->threads);
		python_tasks_clear(&process->tasks);
		free(process->command);
		free(process->error);
	}
	vector_free(&snapshot->processes);
	pool_clear(&snapshot->names);
}
