#pragma once

/* Reading the local variables of a Python frame, for `dump --locals`. */

#include "base/vector.h"
#include "python/interpreter/runtime.h"

struct python_local {
	char *name;
	/* UTF-8, like repr() but bounded: see repr.h. "<changing>" if it would not hold
	 * still. */
	char *value;
	bool is_argument;
};

typedef VECTOR(struct python_local) python_locals;

/* Fills an empty list with the bound variables of the function in the frame at that address,
 * arguments first, each with its present value. A module or class body has none. It reads the
 * target's memory, so it belongs in a worker.
 *
 * False, with an empty list, if that is no frame. One that has returned can look alive: the caller
 * must know that its thread has not run since the address was found. */
bool python_read_locals(const struct python_runtime *runtime, const struct memory *memory,
			uint64_t frame, python_locals *locals);

void python_locals_clear(python_locals *locals);

/* The locals of each Python frame of a stack, outermost first. */
typedef VECTOR(python_locals) stack_locals;

/* Frees those of all frames but the first `count`. With 0, the list is left zeroed. */
void stack_locals_cut(stack_locals *locals, size_t count);
