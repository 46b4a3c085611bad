#pragma once

/* Registered code is generated code that its compiler has described through GDB's JIT interface.
 * Each object that a stack passes through becomes a module, with names and unwind tables.
 *
 * A debugger stops the process at each change. Here an object is read after a sample, and checked
 * for each later batch of samples, so a sample between two readings is certain. One from just
 * before the first reading, or just before the process ended, is presumed to be the object's too.
 * Those go to a second module, whose names are withheld if the address proves to have had other
 * code. */

#include "native/jit/reader.h"
#include "native/unwind/unwind.h"

/* A zeroed one is empty. */
struct registered_code {
	struct table registries; /* by space */
	size_t bytes;
};

/* The registered code of a process, as one sample needs it. Set the first two members. */
struct registered_view {
	struct registered_code *code;
	struct jit_access access;

	struct jit_registry *registry;
};

/* Changes the place of generated code at `pc`, if that is registered. The module lasts until
 * another view of the process is used. */
void registered_view_locate(struct registered_view *view, uint64_t pc, struct code_place *place);

/* Closes the modules of a process that is about to go. */
void registered_code_close_process(struct registered_code *code, const struct process *process);
