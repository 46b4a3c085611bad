#pragma once

/* Live code is machine code that no file provides, and that is therefore copied from the process
 * that runs it. This module keeps the copies of its pages, and the unwind rules found in them.
 *
 * A process can replace its code at any time, so a page is read again for each sample that is
 * younger than its copy. Samples come in batches, and one job reads all the pages in use. */

#include "base/table.h"
#include "native/unwind/rule.h"
#include "process/processes.h"

/* A zeroed one, with the first two members filled in, is empty. */
struct live_code {
	const struct process_source *source;
	struct processes *processes;

	struct table pages;
	size_t rule_count;
};

/* The live code of a process, as one sample needs it. Set the first four members. */
struct live_view {
	struct live_code *code;
	const struct process *process;
	pid_t tid;
	uint64_t time;

	uint64_t waited_ns;
	int traced_count;
};

/* NULL if the code cannot be read, or not close enough to the sample's time. The result is valid
 * until the next call. */
const struct live_rule *live_view_rule_at(struct live_view *view, uint64_t address, bool is_return);

/* Forgets all pages. */
void live_code_clear(struct live_code *code);
