#pragma once

/* The source whose one process is that of a core file. It needs no privilege. */

#include "process/source.h"

/* As core_process_open(). The process's id is in `memory.remains`. */
MUST_USE struct error *core_source_open(const char *path, const char *root,
					const struct logger *logger, struct process_source **out);
