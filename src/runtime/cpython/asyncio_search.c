#include "runtime/cpython/asyncio_search.h"

#include "base/clock.h"
#include "python/tasks/asyncio.h"

#define FIRST_INTERVAL_NS (5 * NS_PER_MS)
#define ATTEMPTS_PER_DOUBLING 4
#define HOPEFUL_ATTEMPTS 28 /* these take 2.5 s */
#define MAX_ATTEMPTS 48
#define MAX_SIGNS 256 /* each starts the attempts afresh */

struct search_job {
	struct job job;
	struct memory memory;
	struct python_runtime runtime;
	enum python_asyncio_status status;
};

/* Some builds have _asyncio inside the interpreter, and uvloop can run without asyncio's frames. */
void asyncio_search_note_file(struct python_process *state, const char *path)
{
	bool is_sign = starts_with(base_name(path), "_asyncio.") || starts_with(path, "asyncio/") ||
		       strstr(path, "/asyncio/") || strstr(path, "/uvloop/");

	if (!is_sign || state->asyncio.sign_count == MAX_SIGNS)
		return;
	state->asyncio.sign_count++;
	state->asyncio.attempt_count = 0;
	state->asyncio.due_at = 0;
}

static void search(struct job *base)
{
	struct search_job *job = (struct search_job *)base;
	struct python_asyncio asyncio;

	job->status = python_asyncio_find(&job->runtime, &job->memory, &asyncio);
	if (job->status == PYTHON_ASYNCIO_FOUND)
		job->runtime.interpreter.asyncio = asyncio.running;
}

static void attempt(struct runtime_host *host, struct process *process, pid_t tid)
{
	struct python_process *state = python_process(process);
	struct search_job *job = malloc(sizeof(*job));

	if (!job)
		return;
	*job = (struct search_job){ .job = { search, job_free },
				    .memory = memory_via(&process->memory, tid),
				    .runtime = state->runtime };
	if (!processes_run_job(host->processes, process, &job->job))
		return;
	if (job->status == PYTHON_ASYNCIO_FOUND) {
		state->runtime = job->runtime;
		python_process_publish(host, process);
		state->asyncio.found_at = host->source->now(host->source);
	}
	log_detail(host->logger, "looking for asyncio in process %d: %s", process->pid,
		   job->status == PYTHON_ASYNCIO_NOT_ACCELERATED ? "it runs without the C module _asyncio" : python_asyncio_obstacle(job->status) ?: "found");
	free(job);
}

bool asyncio_search_advance(struct runtime_host *host, struct process *process,
			    const struct sample_record *sample)
{
	struct python_process *state = python_process(process);

	if (!state || !state->asyncio.sign_count || !state->has_python || process->ended_at ||
	    !python_is_at_least(&state->runtime.version, 3, 8))
		return false;

	struct asyncio_search *progress = &state->asyncio;
	if (state->runtime.interpreter.asyncio.task_type)
		return sample->time < progress->found_at;
	if (progress->attempt_count < MAX_ATTEMPTS && sample->time >= progress->due_at) {
		attempt(host, process, (pid_t)sample->tid);
		progress->due_at =
			host->source->now(host->source) +
			(FIRST_INTERVAL_NS << progress->attempt_count++ / ATTEMPTS_PER_DOUBLING);
	}
	return progress->attempt_count <= HOPEFUL_ATTEMPTS;
}
