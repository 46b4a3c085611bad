#include "snapshot/inspection.h"

#include "base/clock.h"
#include "process/command_line.h"
#include "python/interpreter/gil.h"
#include "runtime/cpython/cpython.h"
#include "snapshot/locks/lock_waits.h"

#define MAX_LOCALS_ATTEMPTS 8

/* A busy job is given up on after 30 s, and all that it has read with it. So it ends sooner. */
#define JOB_TIME_NS (25 * NS_PER_SECOND)
#define LOCALS_TIME_NS (10 * NS_PER_SECOND)

struct inspection {
	struct job job;
	struct snapshot_options options;
	struct memory memory;
	bool has_python;
	struct python_runtime runtime;
	uint32_t max_python_frames;
	thread_stacks entries;  /* copies, whose `thread` is not for the worker to follow */
	struct snapshot result; /* of one process */
	bool has_gil;
};

static size_t count_remaining(const struct thread_stack *entry, const struct python_walk *walk)
{
	return python_walk_count_remaining(walk, entry->python_frames.items,
					   entry->python_frames.count);
}

/* The thread may be running. Values count only if their frame is there before and after. */
static void read_locals(const struct inspection *inspection, struct python_walker *walker,
			const struct thread_stack *entry, struct thread_snapshot *thread)
{
	const struct sample_record *record = &entry->detail.record;
	struct python_thread walked = { record->space, record->thread_pointer,
					record->python.thread_state };
	struct memory memory = memory_via(&inspection->memory, thread->tid);
	struct python_walk walk;

	for (int attempt = 0;
	     attempt < MAX_LOCALS_ATTEMPTS && thread->locals.count < entry->python_frames.count;
	     attempt++) {
		size_t known = thread->locals.count;

		python_walker_walk(walker, &inspection->runtime, &memory, &walked, &walk);
		for (size_t i = known, end = count_remaining(entry, &walk); i < end; i++) {
			if (!vector_push(&thread->locals, (python_locals){ 0 }))
				break;
			python_read_locals(&inspection->runtime, &memory,
					   walk.frame_addresses[walk.stack.frame_count - 1 - i],
					   &thread->locals.items[i]);
		}
		python_walker_walk(walker, &inspection->runtime, &memory, &walked, &walk);
		stack_locals_cut(&thread->locals, MAX(known, count_remaining(entry, &walk)));
	}
}

static void read_tasks(const struct inspection *inspection, const struct memory *memory,
		       uint64_t started_at, struct process_snapshot *process)
{
	struct python_asyncio asyncio;
	enum python_asyncio_status status =
		python_asyncio_find(&inspection->runtime, memory, &asyncio);
	uint64_t spent_ns = MIN(monotonic_ns() - started_at, JOB_TIME_NS - NS_PER_SECOND);
	struct python_task_options options = { inspection->max_python_frames,
					       inspection->options.with_locals,
					       JOB_TIME_NS - spent_ns };

	const char *obstacle = python_asyncio_obstacle(status);

	python_read_tasks(&inspection->runtime, memory, obstacle ? NULL : &asyncio, &options,
			  &process->tasks);
	process->tasks_obstacle = process->tasks.has_greenlets ? NULL : obstacle;
}

static void inspect_python(struct inspection *inspection, pid_t tid,
			   struct process_snapshot *process)
{
	struct memory memory = memory_via(&inspection->memory, tid);
	struct python_walker *walker = inspection->options.with_locals
					       ? python_walker_new(inspection->max_python_frames)
					       : NULL;
	uint64_t started_at = monotonic_ns();

	inspection->has_gil = python_gil_is_enabled(&inspection->runtime, &memory);
	for (size_t i = 0; walker && i < inspection->entries.count && !process->lacks_locals; i++) {
		process->lacks_locals = monotonic_ns() - started_at > LOCALS_TIME_NS;
		if (!process->lacks_locals)
			read_locals(inspection, walker, &inspection->entries.items[i],
				    &process->threads.items[i]);
	}
	python_walker_free(walker);
	if (inspection->options.with_tasks)
		read_tasks(inspection, &memory, started_at, process);
}

static void run(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	struct process_snapshot *process = inspection->result.processes.items;
	struct descriptor_namer namer = { 0 };
	pid_t live_tid = 0;

	for (size_t i = 0; i < inspection->entries.count; i++) {
		const struct thread_stack *entry = &inspection->entries.items[i];
		struct system_call *call = &process->threads.items[i].call;

		system_call_describe(&entry->detail, &inspection->memory, &namer, call);
		if (call->timeout == TIMEOUT_LENGTH && call->stores_time_left &&
		    (inspection->memory.remains || entry->status.state == THREAD_STOPPED))
			call->timeout = TIMEOUT_DEADLINE;
		if (!live_tid && entry->status.state != THREAD_ZOMBIE)
			live_tid = (pid_t)entry->status.tid;
	}
	descriptor_namer_clear(&namer);

	struct memory memory = memory_via(&inspection->memory, live_tid);
	if (live_tid)
		process->command = command_line_read_trimmed(&memory);
	if (live_tid)
		lock_waits_find(&inspection->entries, memory,
				inspection->has_python ? &inspection->runtime : NULL,
				inspection->max_python_frames, process);
	if (live_tid && inspection->has_python)
		inspect_python(inspection, live_tid, process);
}

static void discard(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;

	thread_stacks_clear(&inspection->entries);
	snapshot_clear(&inspection->result);
	free(inspection);
}

static const char *failure_of(const struct thread_stack *entry)
{
	if (entry->detail.record.user_state == USER_MOVING)
		return "it ran whenever it was being read, and was never sampled";
	return entry->detail.record.user_state == USER_BLOCKED ? "reading its memory blocks" : NULL;
}

static bool add_threads(const struct thread_stack *entries, size_t count,
			struct process_snapshot *process)
{
	for (const struct thread_stack *entry = entries; entry < entries + count; entry++) {
		struct thread_snapshot thread = {
			.tid = (pid_t)entry->status.tid,
			.name = strdup(thread_name(entry->thread)),
			.state = entry->status.state,
			.error = failure_of(entry),
			.off_cpu_ns = entry->detail.off_cpu_ns,
			.switches = entry->status.switches,
			.stack = entry->stack,
			.python_frame_count = (uint32_t)entry->python_frames.count,
		};

		system_call_describe(&entry->detail, NULL, NULL, &thread.call);
		if (!thread.name || !vector_push(&process->threads, thread)) {
			free(thread.name);
			return false;
		}
	}
	return true;
}

static bool copy_entries(const struct thread_stack *entries, size_t count, thread_stacks *copies)
{
	for (size_t i = 0; i < count; i++) {
		if (!vector_push(copies, entries[i]))
			return false;
		memset(&copies->items[i].python_frames, 0, sizeof(entries->python_frames));
		if (!vector_append(&copies->items[i].python_frames, entries[i].python_frames.items,
				   entries[i].python_frames.count))
			return false;
	}
	return true;
}

static enum gil_state gil_state_of(const struct thread_stack *entry)
{
	if (failure_of(entry))
		return GIL_ABSENT; /* not known */
	if (entry->gil.holds)
		return GIL_HELD;
	return entry->gil.waits ? GIL_WAITING : GIL_RELEASED;
}

struct error *inspect_process(struct collector *collector, const struct snapshot_options *options,
			      const struct thread_stack *entries, size_t count,
			      struct process_snapshot *process)
{
	struct process *live = processes_by_space(collector_processes(collector), process->space);
	const struct python_runtime *python = cpython_of(live);
	struct inspection *inspection = calloc(1, sizeof(*inspection));
	bool has_gil = false;

	if (!inspection)
		return error_oom();
	memcpy(process->name, entries->thread->process_name, sizeof(process->name));
	memcpy(process->executable, entries->thread->executable, sizeof(process->executable));
	if (entries->thread->workload)
		process->workload = *entries->thread->workload;
	inspection->job = (struct job){ run, discard };
	inspection->options = *options;
	if (live)
		inspection->memory = live->memory;
	inspection->max_python_frames = collector_capture(collector)->max_python_frames;
	if (python) {
		inspection->has_python = true;
		inspection->runtime = *python;
		process->python = python->version;
		process->has_tasks = options->with_tasks;
		process->tasks_obstacle = "it has ended";
	}
	if (!vector_push(&inspection->result.processes, *process) ||
	    !add_threads(entries, count, inspection->result.processes.items) ||
	    !copy_entries(entries, count, &inspection->entries)) {
		discard(&inspection->job);
		return error_oom();
	}

	if (live)
		lock_waits_prepare(live, &inspection->entries);
	if (!live) {
		discard(&inspection->job);
	} else if (processes_run_job(collector_processes(collector), live, &inspection->job)) {
		*process = inspection->result.processes.items[--inspection->result.processes.count];
		has_gil = inspection->has_gil;
		lock_waits_confirm(collector_source(collector), entries, process);
		discard(&inspection->job);
	} else if (python && (options->with_tasks || options->with_locals)) {
		process->is_unread = true;
		process->tasks_obstacle = "reading its memory blocked, or ran out of time";
	}
	if (!process->threads.count && !add_threads(entries, count, process))
		return error_oom();
	for (size_t i = 0; has_gil && i < count; i++)
		process->threads.items[i].gil = gil_state_of(&entries[i]);
	if (!process->command && asprintf(&process->command, "[%s]", process->name) < 0)
		process->command = NULL;
	return NULL;
}
