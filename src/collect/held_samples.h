#pragma once

/* Samples that wait for a file to be read, while those of other processes go by. Each process's
 * stay in order. The wait and the memory are bounded: past either, a sample goes on as it is. */

#include "stack/stacks.h"

/* For one job, and so for a file system that has stalled. */
#define MAX_FILE_WAIT_NS (1000 * NS_PER_MS)

/* A zeroed one, with the first three members filled in, is empty. */
struct held_samples {
	struct stacks *stacks;
	void (*deliver)(void *context, const struct sample *sample);
	void *context;

	struct table queues; /* by space */
	size_t bytes;
};

/* Whether a job that began at that time, which may be 0, is still worth waiting for. */
bool held_samples_may_wait(uint64_t waiting_since);

/* Keeps a copy of the sample if it has to wait, and otherwise delivers it. */
void held_samples_add(struct held_samples *held, struct process *process,
		      const struct sample *sample);

/* Delivers those that need wait no longer. */
void held_samples_retry(struct held_samples *held);

/* Delivers all those of one process. */
void held_samples_flush(struct held_samples *held, const struct process *process);

/* Drops all. */
void held_samples_clear(struct held_samples *held);
