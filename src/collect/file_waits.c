#include "collect/file_waits.h"

#include <poll.h>

#include "base/clock.h"

#define MAX_SETTLING_NS (10 * NS_PER_SECOND)
#define JOB_POLL_MS 20

/* False if none has finished for a moment. */
static bool await_jobs(struct worker *worker)
{
	bool has_news = poll(&(struct pollfd){ worker_fd(worker), POLLIN, 0 }, 1, JOB_POLL_MS) > 0;

	worker_collect(worker, NULL);
	return has_news;
}

void file_waits_for_sample(struct stacks *stacks, struct worker *worker,
			   const struct process *process, const struct sample *sample)
{
	uint64_t started_at = monotonic_ns();

	while (held_samples_may_wait(stacks_waiting_since(stacks, process, sample)) &&
	       held_samples_may_wait(started_at))
		await_jobs(worker);
}

void file_waits_for_held(struct held_samples *held, struct worker *worker)
{
	while (held->bytes) {
		await_jobs(worker);
		held_samples_retry(held);
	}
}

void file_waits_for_all(const struct processes *processes, const struct modules *modules)
{
	uint64_t started_at = monotonic_ns();
	uint64_t moved_at = started_at;

	while ((processes_opening_count(processes) || modules->loading_count) &&
	       held_samples_may_wait(moved_at) && monotonic_ns() - started_at < MAX_SETTLING_NS) {
		if (await_jobs(modules->source->file_worker))
			moved_at = monotonic_ns();
	}
}

struct announcement {
	const struct mapped_file *file;
	mapping_announcer *announce;
	void *context;
};

/* A runtime is located with the help of the program, which may be the last to load. */
static void announce_in(void *context, struct process *process)
{
	const struct announcement *loaded = context;
	bool has_it = false;

	if (!process->has_slow_files)
		return;
	vector_for_each(mapping, &process->mappings)
		has_it |= mapping->file == loaded->file;
	vector_for_each(mapping, &process->mappings) {
		if (mapping->file == loaded->file ||
		    (has_it && mapping->file && loaded->file->is_executable))
			loaded->announce(loaded->context, process, mapping);
	}
}

void file_waits_announce(struct processes *processes, const struct mapped_file *file,
			 mapping_announcer *announce, void *context)
{
	processes_visit(processes, announce_in, &(struct announcement){ file, announce, context });
}
