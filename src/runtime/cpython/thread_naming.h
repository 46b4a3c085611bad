#pragma once

/* Gives threads the names that the threading module has for them. */

#include "runtime/runtime.h"

/* As name_threads() in struct runtime. */
void python_name_threads(struct runtime_host *host, struct process *process,
			 struct thread_naming *threads, size_t count);
