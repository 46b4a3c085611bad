#pragma once

/* A JIT reader runs the jobs that read one process's registered code, and bounds what they cost:
 * the process chooses how long its lists are, and how often they change. */

#include "native/jit/descriptors.h"
#include "native/jit/object.h"
#include "native/range_index.h"

/* Where the code of each entry was at the latest walk. It only says which object to read. */
struct jit_hints {
	VECTOR(struct jit_entry) entries; /* zeroed once it has been tried */
	struct range_index code;          /* the values are positions in `entries` */
};

/* A zeroed one has read nothing. */
struct jit_reader {
	struct jit_descriptors descriptors;
	struct jit_hints hints;
	/* These are on the source's clock. */
	uint64_t walked_at;
	uint64_t walks_rest_until;
	uint64_t busy_until; /* by the time that its jobs took */
};

/* The process, as one sample needs it. Set all but the last member. */
struct jit_access {
	struct modules *modules;
	struct processes *processes;
	const struct process *process;
	pid_t tid;
	uint64_t time;
	uint64_t waited_ns;
};

static inline uint64_t jit_access_now(const struct jit_access *access)
{
	return access->modules->source->now(access->modules->source);
}

enum jit_finding {
	JIT_NOT_READ, /* no job could be run */
	JIT_REGISTERED,
	JIT_NOT_REGISTERED,
	JIT_PROCESS_GONE,
};

/* Reads the object whose code is now at `address` into a zeroed one, which needs clearing in any
 * case. */
enum jit_finding jit_reader_fetch(struct jit_reader *reader, struct jit_access *access,
				  uint64_t address, struct jit_entry *entry,
				  struct jit_object *object);

/* Whether an object that was fetched is still registered, and the same. */
enum jit_finding jit_reader_check(struct jit_reader *reader, struct jit_access *access,
				  const struct jit_entry *entry, uint32_t digest);

void jit_reader_clear(struct jit_reader *reader);
