#pragma once

/* The process of a core file, in the terms that a running one has: its memory, its threads as a
 * scan gives them, and its remains. */

#include "process/core/mapped_files.h"

/* A core has only one. */
#define CORE_SPACE 1

struct core_scanned_thread {
	struct thread_status status;
	struct thread_detail detail;
};

struct core_process {
	struct core_file core;
	struct core_mapped_files files;
	struct process_remains remains;
	struct memory memory;
	VECTOR(struct core_scanned_thread) threads; /* by id */
	const char *program;                        /* its path; empty if unknown */
	char executable[EXECUTABLE_NAME_BYTES];
	VECTOR(uint8_t) vdso;
};

/* The process's files are looked for under `root`, which is NULL for this machine's. */
MUST_USE struct error *core_process_open(const char *path, const char *root,
					 const struct logger *logger, struct core_process **out);

/* Accepts NULL. */
void core_process_free(struct core_process *process);
