#include "runtime/cpython/cell_numbers.h"

#include <limits.h>

#include "base/time_share.h"
#include "python/frames/cell.h"
#include "python/objects/ipython.h"
#include "runtime/cpython/interpreters.h"

#define MAX_READS 50000

/* A process chooses how much code it has under such names. */
static const struct time_share asking_share = { 200 * NS_PER_MS, 100 };

struct cell_job {
	struct job job;
	struct memory memory;
	struct python_runtime runtime;
	uint32_t number;
	char file[PATH_MAX];
};

static void read_number(struct job *base)
{
	struct cell_job *job = (struct cell_job *)base;
	AUTO_READER struct object_reader reader =
		object_reader_of(&job->runtime, &job->memory, MAX_READS);

	job->number = python_read_cell_number(&reader, job->file);
}

uint32_t cell_numbers_ask(struct runtime_host *host, struct process *process, const char *file)
{
	struct python_process *state = python_process(process);

	if (!cell_is_of_kernel(file) || process->ended_at ||
	    !time_share_allows(&asking_share, state->cells_busy_until, monotonic_ns()))
		return 0;

	uint64_t start = monotonic_ns();
	struct cell_job *job = calloc(1, sizeof(*job));
	if (!job)
		return 0;
	job->job = (struct job){ read_number, job_free };
	job->memory = process->memory;
	job->runtime = state->runtime;
	snprintf(job->file, sizeof(job->file), "%s", file);
	if (!processes_run_job(host->processes, process, &job->job))
		return 0;
	time_share_charge(&asking_share, &state->cells_busy_until, start, monotonic_ns() - start);

	uint32_t number = job->number;
	free(job);
	return number;
}
