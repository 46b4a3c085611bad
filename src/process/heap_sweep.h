#pragma once

/* A sweep passes over the memory in which a process's objects can be: its private, writable
 * mappings of no file. It gives only pages that are resident, so reading them faults nothing in. It
 * can be left off and taken up later, and belongs in a worker. */

#include "process/memory.h"
#include "process/remains.h"

/* A zeroed one is over. */
struct heap_sweep {
	address_ranges left;   /* taken from the last */
	uint64_t resident_end; /* of the run that the last one begins with */
};

/* Starts again, from the mappings as they are now. False if they cannot be read. */
bool heap_sweep_restart(struct heap_sweep *sweep, const struct memory *memory);

/* Takes the next stretch, of at most `most` bytes. It is empty after a look at absent pages alone.
 * False once the sweep is over. */
bool heap_sweep_next(struct heap_sweep *sweep, const struct memory *memory, size_t most,
		     struct address_range *stretch);

void heap_sweep_clear(struct heap_sweep *sweep);
