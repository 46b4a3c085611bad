#pragma once

/* The source of running processes: BPF, perf events and /proc. */

#include "process/source.h"

/* Loads the BPF programs. */
MUST_USE struct error *live_source_open(const struct capture_options *options,
					struct process_source **out);
