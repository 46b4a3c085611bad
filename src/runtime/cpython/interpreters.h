#pragma once

#include "python/frames/codes.h"
#include "python/interpreter/runtime.h"
#include "runtime/module_traits.h"

struct asyncio_search {
	uint32_t sign_count;
	uint32_t attempt_count;
	uint64_t due_at;
	uint64_t found_at;
};

/* What is known about one process beyond its mappings. BPF is kept informed. */
struct process_state {
	bool has_python;
	struct python_runtime runtime;
	struct python_codes codes[2]; /* those of the current salt, and of the one before */

	uint32_t python_module; /* its serial */
	bool has_rival;         /* another interpreter is mapped too */
	uint64_t compared_at;
	uint64_t foreign_stack_bytes;
	struct asyncio_search asyncio;
};

/* Finds the interpreter of each process, as soon as its file is mapped. A zeroed one, with the
 * first five members filled in, is ready. */
struct interpreters {
	struct process_source *source;
	struct processes *processes;
	struct modules *modules;
	const struct logger *logger;
	size_t max_code_bytes; /* over all processes */

	size_t code_bytes;
	uint64_t last_salt;
};

/* NULL if memory ran out. */
static inline struct process_state *process_state(const struct process *process)
{
	return process->attachment;
}

/* Call it when a process's state has changed. */
void interpreters_inform_bpf(const struct interpreters *interpreters,
			     const struct process *process);

/* The observer's side of `struct processes`. */
void interpreters_on_started(struct interpreters *interpreters, struct process *process,
			     const struct process *parent);
void interpreters_on_mapped(struct interpreters *interpreters, struct process *process,
			    const struct mapping *mapping);
void interpreters_on_removing(struct interpreters *interpreters, struct process *process);

/* Keeps a code object's names and lines. */
void interpreters_add_code(struct interpreters *interpreters, struct process *process,
			   const struct code_copy *code);

/* Drops the code that no sample has shown since the call before. Samples that are under way keep
 * their names only if they are younger than that call. */
void interpreters_age_code(struct interpreters *interpreters);

/* Where a process has several interpreters, switches to one that is running. Cheap otherwise. */
void interpreters_choose_live(struct interpreters *interpreters, struct process *process);

/* Has more copied of stacks whose end is unknown, since one ran out. */
void interpreters_widen_foreign_stacks(struct interpreters *interpreters, struct process *process,
				       uint32_t copied_bytes);
