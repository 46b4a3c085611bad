#pragma once

/* The list in which a process registers its generated code for debuggers: GDB's JIT interface. The
 * process goes on changing it meanwhile. All of this reads its memory, so it is for jobs. */

#include "process/memory.h"

#define JIT_DESCRIPTOR_SYMBOL "__jit_debug_descriptor"

/* One registered object. All but `size` are addresses in the process. */
struct jit_entry {
	uint64_t descriptor; /* the head of its list */
	uint64_t address;
	uint64_t object;
	uint64_t size;
};

/* Set `memory` and `descriptor`, and zero the rest. */
struct jit_walk {
	const struct memory *memory;
	uint64_t descriptor;

	uint64_t next;
	uint64_t landmark; /* an earlier entry, by which a loop is noticed */
	uint64_t deadline; /* in this thread's CPU time */
	size_t count;
};

/* False at the end of the list, and where it is broken, loops, or takes too long. */
bool jit_walk_next(struct jit_walk *walk, struct jit_entry *entry);

bool jit_list_is_readable(const struct memory *memory, uint64_t descriptor);

/* Whether the entry is in its list, and still for the same object. */
bool jit_list_has(const struct memory *memory, const struct jit_entry *entry);
