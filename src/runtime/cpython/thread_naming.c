#include "runtime/cpython/thread_naming.h"

#include "python/frames/walker.h"
#include "python/objects/thread_names.h"
#include "runtime/cpython/interpreters.h"

#define MAX_SEARCHED_FRAMES 4096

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

static int by_ident(const void *left, const void *right)
{
	uint64_t first = ((const struct python_thread_name *)left)->ident;
	uint64_t second = ((const struct python_thread_name *)right)->ident;

	return (first > second) - (first < second);
}

/* An interpreter that ends drops its modules, but its daemon threads still hold their Threads. */
static void read_names_in_frames(struct naming_job *job)
{
	struct python_walker *walker = python_walker_new(MAX_SEARCHED_FRAMES);
	struct python_walk walk;

	for (size_t i = 0; walker && i < job->threads.count; i++) {
		struct thread_naming *thread = &job->threads.items[i];
		struct memory memory = memory_via(&job->memory, thread->tid);
		struct python_thread walked = { .thread_pointer = thread->thread_pointer };

		if (thread->name)
			continue;
		python_walker_walk(walker, &job->runtime, &memory, &walked, &walk);
		if (walk.stack.outcome == PY_WHOLE && walk.stack.frame_count)
			thread->name = python_read_name_in_frame(
				&job->runtime, &memory,
				walk.frame_addresses[walk.stack.frame_count - 1],
				python_thread_ident(&memory, thread->thread_pointer));
	}
	python_walker_free(walker);
}

static void read_names(struct job *base)
{
	struct naming_job *job = (struct naming_job *)base;
	python_thread_names names = { 0 };
	bool has_modules = true;

	vector_for_each(thread, &job->threads) {
		struct memory memory = memory_via(&job->memory, thread->tid);

		if (!is_alive(job, thread))
			continue;
		has_modules = python_read_thread_names(&job->runtime, &memory, &names);
		break;
	}
	vector_sort(&names, by_ident);
	for (size_t i = 0; names.count && i < job->threads.count; i++) {
		struct thread_naming *thread = &job->threads.items[i];
		struct memory memory = memory_via(&job->memory, thread->tid);
		struct python_thread_name key = { .ident = python_thread_ident(
							  &memory, thread->thread_pointer) };
		struct python_thread_name *entry =
			bsearch(&key, names.items, names.count, sizeof(key), by_ident);

		if (entry && is_alive(job, thread))
			thread->name = TAKE(entry->name);
	}
	python_thread_names_clear(&names);
	if (!has_modules)
		read_names_in_frames(job);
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
