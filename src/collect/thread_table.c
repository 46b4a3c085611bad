#include "collect/thread_table.h"

#include "base/clock.h"
#include "python/objects/thread_names.h"
#include "runtime/cpython/interpreters.h"

/* A new thread has no name yet, and any thread can be renamed. The interval doubles. */
#define FIRST_NAME_INTERVAL_NS (5 * NS_PER_MS)
#define LAST_NAME_INTERVAL_NS (10 * NS_PER_SECOND)

/* Reading a process's names costs as much as many samples. */
#define THRIFTY_GROWTH 32
#define LAST_THRIFTY_INTERVAL_NS (600 * NS_PER_SECOND)

#define CROWD_NAME "[others]"

struct thread_key {
	uint64_t space;
	uint64_t tid;
	uint64_t cgroup;
	char process_name[TASK_NAME_BYTES];
	char kernel_name[TASK_NAME_BYTES];
};

struct asking_thread {
	pid_t tid;
	uint64_t thread_pointer;
	struct thread *thread; /* not for the worker to follow */
	char *name;
};

struct naming_job {
	struct job job;
	struct memory memory;
	struct python_runtime runtime;
	VECTOR(struct asking_thread) threads;
};

struct thread *thread_table_note(struct thread_table *table, const struct sample_record *sample)
{
	struct thread_key key = { .space = sample->space,
				  .tid = sample->tid,
				  .cgroup = sample->cgroup };

	/* The kernel may leave bytes of an older name behind the end. */
	memcpy(key.process_name, sample->process_name,
	       strnlen(sample->process_name, TASK_NAME_BYTES - 1));
	memcpy(key.kernel_name, sample->thread_name,
	       strnlen(sample->thread_name, TASK_NAME_BYTES - 1));

	struct thread *thread = table_ensure(&table->threads, &key, sizeof(key), sizeof(*thread));
	if (!thread)
		return NULL;
	if (!thread->space) {
		thread->space = sample->space;
		thread->cgroup = sample->cgroup;
		thread->pid = (pid_t)sample->pid;
		thread->tid = (pid_t)sample->tid;
		memcpy(thread->process_name, key.process_name, TASK_NAME_BYTES);
		memcpy(thread->kernel_name, key.kernel_name, TASK_NAME_BYTES);
		thread->name_interval = FIRST_NAME_INTERVAL_NS;
	}
	if (table->is_thrifty && sample->tid == sample->pid)
		return thread;
	if (sample->python.thread_state && sample->time >= thread->name_due_at &&
	    !thread->awaits_name) {
		thread->thread_pointer = sample->thread_pointer;
		thread->awaits_name = vector_push(&table->awaiting_names, thread);
	}
	return thread;
}

struct thread *thread_table_note_crowd(struct thread_table *table,
				       const struct sample_record *sample, bool keeps_process)
{
	const struct thread_key anyone = { 0 };
	const struct thread_key own = { .space = sample->space };
	struct thread *crowd = table_find(&table->threads, &own, sizeof(own));

	if (crowd)
		return crowd;
	crowd = table_ensure(&table->threads, keeps_process ? &own : &anyone, sizeof(own),
			     sizeof(*crowd));
	if (!crowd)
		return NULL;
	*crowd = (struct thread){ .process_name = CROWD_NAME, .kernel_name = CROWD_NAME };
	if (keeps_process) {
		crowd->space = sample->space;
		crowd->cgroup = sample->cgroup;
		crowd->pid = (pid_t)sample->pid;
		memcpy(crowd->process_name, sample->process_name, TASK_NAME_BYTES - 1);
	}
	return crowd;
}

void thread_table_place(struct thread_table *table, struct thread *thread,
			const struct process *process, struct process_source *source)
{
	const uint64_t key[] = { thread->space, thread->cgroup };

	if (!thread->workload)
		thread->workload = table_find(&table->workloads, key, sizeof(key));
	if (thread->workload)
		return;

	struct workload *workload =
		table_add(&table->workloads, key, sizeof(key), sizeof(*workload));
	if (!workload)
		return;
	source->find_workload(source, process->ended_at ? 0 : thread->pid, thread->cgroup,
			      workload);
	thread->workload = workload;
}

/* A new thread can take over the thread pointer of one that has ended. */
static bool is_alive(const struct naming_job *job, const struct asking_thread *thread)
{
	struct memory memory = memory_via(&job->memory, thread->tid);
	uint8_t byte;

	return memory_read(&memory, thread->thread_pointer, &byte, sizeof(byte));
}

static int by_thread_pointer(const void *left, const void *right)
{
	uint64_t first = ((const struct python_thread_name *)left)->thread_pointer;
	uint64_t second = ((const struct python_thread_name *)right)->thread_pointer;

	return (first > second) - (first < second);
}

static void read_names(struct job *base)
{
	struct naming_job *job = (struct naming_job *)base;
	python_thread_names names = { 0 };

	vector_for_each(thread, &job->threads) {
		struct memory memory = memory_via(&job->memory, thread->tid);

		if (!is_alive(job, thread))
			continue;
		python_read_thread_names(&job->runtime, &memory, &names);
		break;
	}
	vector_sort(&names, by_thread_pointer);
	for (size_t i = 0; names.count && i < job->threads.count; i++) {
		struct asking_thread *thread = &job->threads.items[i];
		struct python_thread_name key = { .thread_pointer = thread->thread_pointer };
		struct python_thread_name *entry =
			bsearch(&key, names.items, names.count, sizeof(key), by_thread_pointer);

		if (entry && is_alive(job, thread))
			thread->name = TAKE(entry->name);
	}
	python_thread_names_clear(&names);
}

static void discard(struct job *base)
{
	struct naming_job *job = (struct naming_job *)base;

	vector_for_each(thread, &job->threads)
		free(thread->name);
	vector_free(&job->threads);
	free(job);
}

static void name_threads(struct processes *processes, struct thread *const *threads, size_t count)
{
	struct process *process = processes_by_space(processes, threads[0]->space);
	const struct process_state *state = process ? process_state(process) : NULL;

	if (!state || !state->has_python || process->ended_at)
		return;

	struct naming_job *job = calloc(1, sizeof(*job));
	if (!job)
		return;
	job->job = (struct job){ read_names, discard };
	job->memory = process->memory;
	job->runtime = state->runtime;
	for (size_t i = 0; i < count; i++) {
		struct asking_thread asking = { threads[i]->tid, threads[i]->thread_pointer,
						threads[i], NULL };

		if (!vector_push(&job->threads, asking))
			break;
	}
	if (!processes_run_job(processes, process, &job->job))
		return;
	vector_for_each(asking, &job->threads) {
		if (!asking->name)
			continue;
		free(asking->thread->python_name);
		asking->thread->python_name = TAKE(asking->name);
	}
	discard(&job->job);
}

static int by_space(const void *left, const void *right)
{
	uint64_t first = (*(struct thread *const *)left)->space;
	uint64_t second = (*(struct thread *const *)right)->space;

	return (first > second) - (first < second);
}

void thread_table_read_names(struct thread_table *table, struct processes *processes)
{
	struct thread **threads = table->awaiting_names.items;
	size_t count = table->awaiting_names.count;

	vector_sort(&table->awaiting_names, by_space);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && threads[end]->space == threads[first]->space)
			end++;
		name_threads(processes, threads + first, end - first);
	}
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = threads[i];

		thread->awaits_name = false;
		thread->name_due_at = monotonic_ns() + thread->name_interval;
		thread->name_interval =
			table->is_thrifty ? MIN(THRIFTY_GROWTH * thread->name_interval,
						LAST_THRIFTY_INTERVAL_NS)
					  : MIN(2 * thread->name_interval, LAST_NAME_INTERVAL_NS);
	}
	table->awaiting_names.count = 0;
}

void thread_table_clear(struct thread_table *table)
{
	table_for_each(struct thread, thread, &table->threads)
		free(thread->python_name);
	table_clear(&table->threads);
	table_clear(&table->workloads);
	vector_free(&table->awaiting_names);
}
