#include "runtime/cpython/thread_naming.h"

#include "python/objects/thread_names.h"
#include "runtime/cpython/interpreters.h"

struct naming_job {
	struct job job;
	struct memory memory;
	struct python_runtime runtime;
	VECTOR(struct thread_naming) threads;
};

/* A new thread can take over the thread pointer of one that has ended. */
static bool is_alive(const struct naming_job *job, const struct thread_naming *thread)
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
		struct thread_naming *thread = &job->threads.items[i];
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

void python_name_threads(struct runtime_host *host, struct process *process,
			 struct thread_naming *threads, size_t count)
{
	const struct python_process *state = python_process(process);
	struct naming_job *job = state && state->has_python ? calloc(1, sizeof(*job)) : NULL;

	if (!job)
		return;
	job->job = (struct job){ read_names, discard };
	job->memory = process->memory;
	job->runtime = state->runtime;
	for (size_t i = 0; i < count; i++) {
		struct thread_naming unnamed = { threads[i].tid, threads[i].thread_pointer, NULL };

		if (!vector_push(&job->threads, unnamed))
			break;
	}
	if (!processes_run_job(host->processes, process, &job->job))
		return;
	for (size_t i = 0; i < job->threads.count; i++)
		threads[i].name = threads[i].name ?: TAKE(job->threads.items[i].name);
	discard(&job->job);
}
