#pragma once

/* Decides how soon the collector drains again. Each drain costs, and new mappings wake nobody; but
 * right after an exec they are worth looking for, since managed frames begin only once the
 * runtime's file has been seen, and a short-lived program's files must be opened while it lives. */

#include "process/processes.h"

struct drain_interval {
	struct process_source *source;
	uint64_t mapped_at;
	uint64_t eager_since;
};

/* Call these once the runtimes have been told. */
void drain_interval_on_exec(struct drain_interval *interval, const struct process *process);
void drain_interval_on_mapped(struct drain_interval *interval, const struct process *process);

void drain_interval_on_file_closing(struct drain_interval *interval,
				    const struct mapped_file *file);

/* The time from one drain to the next. */
uint64_t drain_interval_ns(const struct drain_interval *interval, uint64_t now, bool has_scope);
