#pragma once

/* Reading the names that Python's threading module gives to threads. */

#include "base/vector.h"
#include "python/interpreter/runtime.h"

struct python_thread_name {
	uint64_t thread_pointer; /* which is also the thread's ident */
	char *name;
};

typedef VECTOR(struct python_thread_name) python_thread_names;

/* Appends the names that the threading module has for a process's threads. It reads the target's
 * memory, so it belongs in a worker. Whatever cannot be read is left out. */
void python_read_thread_names(const struct python_runtime *runtime, const struct memory *memory,
			      python_thread_names *names);

void python_thread_names_clear(python_thread_names *names);
