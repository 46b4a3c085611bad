#pragma once

/* An observation is what the collector makes of a sample: one stack of one thread. */

#include "collect/label_sets.h"
#include "collect/thread_table.h"
#include "stack/stacks.h"

/* How a thread stood to Python's GIL. */
struct gil_facts {
	bool holds;
	bool waits;        /* known only of a thread that was off the CPU */
	uint64_t switches; /* how often the GIL that it holds or awaits has changed hands, or 0 */
	uint64_t sleeps;   /* how often the thread has gone to sleep */
};

/* The thread, the stack and the labels last until the collector is reset. */
struct observation {
	const struct sample *sample;
	struct process *process;
	struct thread *thread;
	struct stack_result stack;
	label_set_id labels;
	bool may_lack_labels; /* the same stack, read later, may turn out to have more */
	struct gil_facts gil;
};
