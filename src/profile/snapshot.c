#include "profile/snapshot.h"

#include "base/clock.h"
#include "capture/thread_scan.h"
#include "profile/labels.h"

/* Threads, tasks, and both. A profile without tasks has only the first. */
#define TYPE_COUNT 3

/* If a frame's code was unknown it became a marker, and the others can no longer be counted off. */
void snapshot_link_locals(stack_locals *all, frame_list *frames, size_t python_count)
{
	uint64_t count = 0;

	vector_for_each(frame, frames) {
		if (frame->kind == FRAME_PYTHON)
			frame->address = ++count;
	}
	if (count != python_count)
		stack_locals_cut(all, 0);
}

const python_locals *snapshot_locals(const stack_locals *all, const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON || frame->address - 1 >= all->count)
		return NULL;

	const python_locals *locals = &all->items[frame->address - 1];
	return locals->count ? locals : NULL;
}

static const struct process_snapshot *find_among(const process_snapshots *processes, pid_t pid)
{
	vector_for_each(process, processes) {
		if (process->pid == pid)
			return process;
	}
	return NULL;
}

const struct process_snapshot *snapshot_find_process(const struct snapshot *snapshot, pid_t pid)
{
	return find_among(&snapshot->awaited, pid) ?: find_among(&snapshot->processes, pid);
}

const struct thread_snapshot *process_find_thread(const struct process_snapshot *process, pid_t tid)
{
	size_t place = vector_count_while(thread, &process->threads, thread->tid < tid);

	return place < process->threads.count && process->threads.items[place].tid == tid
		       ? &process->threads.items[place]
		       : NULL;
}

const struct thread_snapshot *snapshot_find_thread(const struct snapshot *snapshot,
						   struct thread_id id)
{
	const struct process_snapshot *process = snapshot_find_process(snapshot, id.pid);

	return process ? process_find_thread(process, id.tid) : NULL;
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
	const int64_t values[TYPE_COUNT] = { 1, 0, 1 };

	vector_for_each(thread, &process->threads) {
		struct thread_identity identity = { process->pid,       thread->tid,
						    process->name,      thread->name,
						    &process->workload, process->executable };
		const char *state =
			thread->gil == GIL_WAITING ? "gil" : thread_state_name(thread->state);
		struct label labels[1 + MAX_THREAD_LABELS] = { { LABEL_STATE, state, 0 } };
		size_t count = 1 + thread_labels(&identity, labels + 1);

		TRY(profile_add(profile, thread->frames.count ? thread->frames.items : &no_frames,
				thread->frames.count ?: 1, labels, count, values));
	}
	return NULL;
}

/* Folded stacks have no labels, so a marker tells a task from a thread. */
static struct error *add_task(const struct process_snapshot *process,
			      const struct python_task *task, frame_list *frames,
			      struct profile *profile)
{
	const int64_t values[TYPE_COUNT] = { 0, 1, 1 };
	struct thread_identity identity = { process->pid,       0,
					    process->name,      "",
					    &process->workload, process->executable };
	struct label labels[2 + MAX_THREAD_LABELS] = {
		{ LABEL_STATE, task->state == PYTHON_TASK_WAITING ? "awaiting" : "ready", 0 },
		{ LABEL_TASK, task->name, 0 },
	};
	size_t count = 2 + thread_labels(&identity, labels + 2);

	frames->count = 0;
	if (!vector_push(frames, frame_named(FRAME_MARKER, "[task]")) ||
	    !vector_append(frames, task->frames.items, task->frames.count))
		return error_oom();
	return profile_add(profile, frames->items, frames->count, labels, count, values);
}

/* A task that is running is counted as its thread. */
static struct error *add_tasks(const struct process_snapshot *process, struct profile *profile)
{
	struct error *error = NULL;
	frame_list frames = { 0 };

	vector_for_each(task, &process->tasks.list) {
		if (!error && task->state != PYTHON_TASK_RUNNING)
			error = add_task(process, task, &frames, profile);
	}
	vector_free(&frames);
	return error;
}

struct error *snapshot_to_profile(const struct snapshot *snapshot, struct profile **out)
{
	static const struct value_type types[TYPE_COUNT] = { { "threads", "count" },
							     { "tasks", "count" },
							     { "stacks", "count" } };
	struct profile_header header = {
		types, 1, types[0], 1, (int64_t)clock_ns(CLOCK_REALTIME), 0
	};
	struct error *error = NULL;
	struct profile *profile;

	vector_for_each(process, &snapshot->processes) {
		if (process->has_tasks)
			header.sample_type_count = TYPE_COUNT;
	}
	TRY(profile_new(&header, &profile));
	vector_for_each(process, &snapshot->processes)
		error = error ?: add_threads(process, profile) ?: add_tasks(process, profile);
	if (error)
		profile_free(profile);
	else
		*out = profile;
	return error;
}

void thread_snapshot_clear(struct thread_snapshot *thread)
{
	stack_locals_cut(&thread->locals, 0);
	vector_free(&thread->frames);
	free(thread->call.object);
	free(thread->wait.name);
	vector_free(&thread->wait.peers);
	free(thread->wait.taken_file);
	free(thread->name);
}

static void clear_processes(process_snapshots *processes)
{
	vector_for_each(process, processes) {
		vector_for_each(thread, &process->threads)
			thread_snapshot_clear(thread);
		vector_free(&process->threads);
		python_tasks_clear(&process->tasks);
		free(process->command);
		free(process->error);
	}
	vector_free(processes);
}

void snapshot_clear(struct snapshot *snapshot)
{
	clear_processes(&snapshot->processes);
	clear_processes(&snapshot->awaited);
	vector_for_each(cycle, &snapshot->deadlocks)
		vector_free(cycle);
	vector_free(&snapshot->deadlocks);
	pool_clear(&snapshot->names);
}
