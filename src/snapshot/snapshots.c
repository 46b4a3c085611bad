#include "snapshot/snapshots.h"

#include <errno.h>

static struct error *add_processes(struct collector *collector,
				   const struct snapshot_options *options,
				   const thread_stacks *threads, struct snapshot *snapshot)
{
	collector_name_workloads(collector);
	for (size_t first = 0, end = 0; first < threads->count; first = end) {
		const struct thread_status *status = &threads->items[first].status;
		struct process_snapshot process = { .pid = (pid_t)status->pid,
						    .space = status->space };

		while (end < threads->count && threads->items[end].status.pid == status->pid)
			end++;
		if (!vector_push(&snapshot->processes, process))
			return error_oom();
		TRY(inspect_process(collector, options, threads->items + first, end - first,
				    &snapshot->processes.items[snapshot->processes.count - 1]));
	}
	return NULL;
}

struct error *snapshot_take(struct collector *collector, const struct snapshot_options *options,
			    struct snapshot *snapshot)
{
	thread_stacks threads = { 0 };
	struct error *error =
		thread_stacks_take(collector, options->selection, options->skipped, &threads);

	snapshot->selection = options->selection;
	if (!error)
		error = add_processes(collector, options, &threads, snapshot);
	thread_stacks_clear(&threads);
	return error;
}

/* If a frame's code was unknown it became a marker, and the others can no longer be counted off. */
static void link_locals(struct thread_snapshot *thread)
{
	uint64_t count = 0;

	vector_for_each(frame, &thread->frames) {
		if (frame->kind == FRAME_PYTHON)
			frame->address = ++count;
	}
	if (count != thread->python_frame_count)
		stack_locals_cut(&thread->locals, 0);
}

struct error *snapshot_name_thread(struct collector *collector, const struct shaping *shaping,
				   struct snapshot *snapshot, struct thread_snapshot *thread)
{
	if (thread->state == THREAD_ZOMBIE)
		return NULL;
	if (!stacks_expand(collector_stacks(collector), thread->stack, snapshot->selection,
			   &thread->frames))
		return error_oom();

	/* A profile needs that marker to keep its total, and a dump does not. */
	if (thread->frames.count == 1 && selection_layers(snapshot->selection) == LAYER_MANAGED &&
	    thread->frames.items->name == selection_stand_in(snapshot->selection)->name)
		thread->frames.count = 0;
	if (thread->locals.count)
		link_locals(thread);
	return thread->frames.count ? shaping_apply(shaping, thread->frames.items,
						    &thread->frames.count, &snapshot->names)
				    : NULL;
}

struct error *snapshot_name(struct collector *collector, const struct shaping *shaping,
			    struct snapshot *snapshot)
{
	vector_for_each(process, &snapshot->processes) {
		vector_for_each(thread, &process->threads)
			TRY(snapshot_name_thread(collector, shaping, snapshot, thread));
		vector_for_each(task, &process->tasks.list) {
			if (task->frames.count)
				TRY(shaping_apply(shaping, task->frames.items, &task->frames.count,
						  &snapshot->names));
		}
	}
	return NULL;
}

struct error *snapshot_error_ended(pid_t pid)
{
	return error_new(ESRCH, NULL, "process %d has ended", pid);
}
