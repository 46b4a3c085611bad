#pragma once

/* Reading the names that Python's threading module gives to threads. */

#include "base/vector.h"
#include "python/interpreter/runtime.h"

struct python_thread_name {
	uint64_t ident;
	char *name;
};

typedef VECTOR(struct python_thread_name) python_thread_names;

/* Appends the names that the threading module has for a process's threads. It reads the target's
 * memory, so it belongs in a worker. Whatever cannot be read is left out. False if the main
 * interpreter has no modules, as while it ends. */
bool python_read_thread_names(const struct python_runtime *runtime, const struct memory *memory,
			      python_thread_names *names);

/* The name of a thread whose outermost frame is at that address, for the caller to free. NULL
 * unless that is a method of the thread's own Thread, as it is if threading started the thread. */
char *python_read_name_in_frame(const struct python_runtime *runtime, const struct memory *memory,
				uint64_t frame, uint64_t ident);

void python_thread_names_clear(python_thread_names *names);
