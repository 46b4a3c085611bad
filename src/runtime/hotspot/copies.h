#pragma once

/* The copies of one JVM's blobs and methods. They are read after the sample that needs them, and
 * the JVM reuses their addresses, so one is given out only if it must be what the sample met:
 *
 * - it was read both before and after the sample; or
 * - by the JVM's counters, nothing was freed between the sample and the first read; or
 * - nothing was freed between another sample that met it and this one, which then needs no read.
 *
 * An unloaded class can still be read, but its loader's number is then the allocator's leftover,
 * which recurs. So a method is given out only once some read has found its loader alive.
 *
 * No counter tells of the methods that an agent's redefining frees. Where one may do that, a method
 * must also have been read since the compiled code that holds it, or else since the sample. */

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/method.h"
#include "runtime/runtime.h"

struct witness {
	uint64_t first_read_at; /* when that read had ended */
	uint64_t last_read_at;  /* when that one began */
	uint64_t used_at;
	struct runtime_counts after_first_read;
	struct runtime_counts after_last_read;
	struct runtime_counts when_used;
	bool is_successor; /* of another copy, since a time that no counter tells */
};

struct method_copy {
	struct java_method method;
	struct witness witness;
	uint64_t code_id;
	bool has_real_loader;
};

struct blob_copy {
	struct code_blob blob;
	struct witness witness;
};

struct placed_blob {
	uint64_t start;
	struct blob_copy *copy;
};

/* A zeroed one is empty. */
struct jvm_copies {
	VECTOR(struct placed_blob) blobs; /* in order, and without overlaps */
	struct table methods;             /* by address */
	struct table real_loaders;        /* by address and number */
	size_t bytes;
	uint64_t dropped_before;
	uint64_t reading_since;      /* for the current sample; 0 if it has needed no read */
	uint64_t methods_held_since; /* by the blob that was last given out */
	bool may_redefine;           /* an agent has been able to */
};

/* Call it before each sample. It may drop any copy. */
void copies_begin_sample(struct jvm_copies *copies, const struct runtime_walk *walk);

/* These give NULL unless the result is certain. A blob lasts until the next is asked for, and a
 * method until the next sample. A method must be one of the frame whose blob was last asked for. */
const struct blob_copy *copies_blob_at(struct jvm_copies *copies, const struct vm *vm,
				       const struct runtime_walk *walk, uint64_t address,
				       bool needs_sweep);
const struct method_copy *copies_method_at(struct jvm_copies *copies, const struct vm *vm,
					   const struct runtime_walk *walk, uint64_t address);

/* Drops those that no sample has used since `time`. */
void copies_drop_unused(struct jvm_copies *copies, struct runtime_host *host, uint64_t time);

void copies_clear(struct jvm_copies *copies, struct runtime_host *host);
