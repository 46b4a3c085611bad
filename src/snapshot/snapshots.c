#include "snapshot/snapshots.h"

#include <errno.h>

#include "base/clock.h"
#include "process/procfs.h"
#include "snapshot/waits/cycles.h"
#include "snapshot/waits/peers.h"
#include "snapshot/waits/second_look.h"

/* Time for a thread that has just been woken to be seen to run. */
#define SECOND_LOOK_DELAY_NS (50 * NS_PER_MS)

static bool is_live(const struct collector *collector)
{
	return collector_source(collector)->programs != NULL;
}

static void add_vital_facts(struct process_snapshot *process, const struct thread_status *thread,
			    uint64_t now)
{
	struct process_status status;

	if (thread->tid != thread->pid || !procfs_status(process->pid, &status))
		return;
	process->parent = status.parent;
	process->age_ns = now - thread->started_at;
	process->resident_bytes = status.resident_bytes;
}

static struct error *add_processes(struct collector *collector,
				   const struct snapshot_options *options,
				   const thread_stacks *threads, struct snapshot *snapshot)
{
	uint64_t now = collector_now(collector);

	collector_name_workloads(collector);
	for (size_t first = 0, end = 0; first < threads->count; first = end) {
		const struct thread_status *status = &threads->items[first].status;
		struct process_snapshot process = { .pid = (pid_t)status->pid,
						    .space = status->space };

		for (; end < threads->count && threads->items[end].status.pid == status->pid;
		     end++) {
			if (is_live(collector))
				add_vital_facts(&process, &threads->items[end].status, now);
		}
		if (!vector_push(&snapshot->processes, process))
			return error_oom();
		TRY(inspect_process(collector, options, threads->items + first, end - first,
				    &snapshot->processes.items[snapshot->processes.count - 1]));
	}
	return NULL;
}

static struct error *find_cycles(const struct collector *collector, struct snapshot *snapshot)
{
	if (is_live(collector))
		TRY(peers_find(snapshot));
	return cycles_find(snapshot, &snapshot->deadlocks) ? NULL : error_oom();
}

static bool is_in_cycle(const struct snapshot *snapshot, pid_t pid)
{
	vector_for_each(cycle, &snapshot->deadlocks) {
		vector_for_each(id, cycle) {
			if (id->pid == pid)
				return true;
		}
	}
	return false;
}

static struct error *look_again(struct collector *collector, struct snapshot *snapshot)
{
	const struct snapshot_options options = { .selection = snapshot->selection };
	uint64_t start = collector_now(collector) + SECOND_LOOK_DELAY_NS;
	struct snapshot later = { 0 };
	struct error *error = NULL;

	while (collector_now(collector) < start)
		collector_wait(collector, start, -1);
	vector_for_each(process, &snapshot->processes) {
		thread_stacks threads = { 0 };

		if (!error && is_in_cycle(snapshot, process->pid))
			error = thread_stacks_take_one(collector, options.selection, process->pid,
						       &threads)
					?: add_processes(collector, &options, &threads, &later);
		thread_stacks_clear(&threads);
	}
	error = error ?: find_cycles(collector, &later);
	second_look_compare(snapshot, &later);
	snapshot_clear(&later);
	return error;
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
	TRY(error ?: find_cycles(collector, snapshot));

	/* Threads that do not run were all recorded at one moment. */
	return snapshot->deadlocks.count && is_live(collector) ? look_again(collector, snapshot)
							       : NULL;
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
		snapshot_link_locals(&thread->locals, &thread->frames, thread->python_frame_count);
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
