#pragma once

/* What the runtimes share: the collector's services, and the state that is kept for each process.
 */

#include "native/module.h"

enum runtime_id {
	RUNTIME_CPYTHON,
	RUNTIME_V8,
	RUNTIME_HOTSPOT,
	RUNTIME_COUNT
};

/* A zeroed one, with the first five members filled in, is ready. */
struct runtime_host {
	struct process_source *source;
	struct processes *processes;
	struct modules *modules;
	const struct logger *logger;
	size_t max_code_bytes; /* over all processes and runtimes */

	size_t code_bytes;
	uint64_t last_salt;
	uint64_t code_id_count;
};

/* What is known about one process beyond its mappings. */
struct process_state {
	struct space_settings settings; /* what the source is told */
	bool has_runtime;               /* one has been found in it */
	uint8_t walkers; /* a bit for each runtime that accounts for frames of its C stacks */
	void *of_runtime[RUNTIME_COUNT];
};

/* NULL if memory ran out. */
static inline struct process_state *process_state(const struct process *process)
{
	return process->attachment;
}

/* A code id that no other code has had. */
static inline uint64_t runtime_host_new_code_id(struct runtime_host *host)
{
	return 2 * host->code_id_count++ + 1;
}

/* Tells the source that a process's settings have changed. */
void runtime_host_publish(const struct runtime_host *host, const struct process *process);

/* Has more copied of stacks whose end is unknown, since one ran out. */
void runtime_host_widen_foreign_stacks(const struct runtime_host *host, struct process *process,
				       uint32_t copied_bytes);
