#pragma once

/* The store holds what is known of one process's JavaScript: the names that BPF has sent, and the
 * calls that each place in its code was found to stand for. A place includes its witnesses, so what
 * is stored for it never goes out of date. */

#include "base/pool.h"
#include "runtime/runtime.h"
#include "runtime/v8/lookup.h"

/* A zeroed one, with a build and the serial of its module, is empty. */
struct v8_store {
	struct v8_build build;
	uint32_t module;

	struct table names[2]; /* by function id: since the latest salt, and before it */
	struct table places;
	struct table scripts;
	struct pool strings;
	uint32_t failures; /* of look-ups, in the walk that is under way */
	size_t line_bytes;
	size_t charged_bytes; /* to the host */
};

static inline struct v8_store *v8_store_of(const struct process *process)
{
	return process_state(process) ? process_state(process)->of_runtime[RUNTIME_V8] : NULL;
}

void v8_store_add_names(struct runtime_host *host, struct v8_store *store,
			const struct code_copy *code);

/* Adds the calls of a place to a walk, and nothing unless that gives V8_FOUND. */
enum v8_outcome v8_store_add_calls(struct v8_store *store, struct runtime_walk *walk,
				   const struct v8_place *place);

/* Adds a call of a function at no known line. It is unknown if BPF has not sent its names. */
void v8_store_add_function(struct v8_store *store, struct runtime_walk *walk, uint64_t function_id);

/* Drops all but the latest names, and has BPF send those again. Not during a walk. */
void v8_store_renew(struct runtime_host *host, struct process *process);

/* The same, if the store has outgrown its quota or its part of the host's. */
void v8_store_limit(struct runtime_host *host, struct process *process);

void v8_store_clear(struct runtime_host *host, struct v8_store *store);
