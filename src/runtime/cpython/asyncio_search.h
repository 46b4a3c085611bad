#pragma once

/* Finds out where a process keeps its running tasks. Nothing of it is read until there is a sign of
 * asyncio, and then in growing intervals, since the import may still be under way. */

#include "runtime/cpython/interpreters.h"

/* `path` is of a library that the process has mapped, or of Python code that it has run. */
void asyncio_search_note_file(struct python_process *state, const char *path);

/* Looks, if that is due. Gives whether the sample is likely to have missed its task. */
bool asyncio_search_advance(struct runtime_host *host, struct process *process,
			    const struct sample_record *sample);
