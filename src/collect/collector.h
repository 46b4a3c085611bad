#pragma once

#include "capture/stream.h"
#include "collect/budget.h"
#include "collect/drain_interval.h"
#include "collect/scope.h"
#include "collect/task_labels.h"
#include "collect/thread_table.h"
#include "stack/stacks.h"

struct collector_options {
	struct capture_options capture; /* a limit of 0 means its default */
	enum frame_selection selection;
	const char *const *debug_directories; /* ends with NULL, or is NULL; must outlive it */
	size_t max_table_bytes; /* for stacks, for their names, and for code; 0 for the default */
};

/* One stack of one thread. */
struct observation {
	const struct sample *sample;
	struct process *process;
	struct thread *thread;
	struct stack_result stack;
	const char
		*task; /* the label of its asyncio task, or NULL; lasts as long as the collector */
	bool may_lack_task; /* asyncio had yet to be found */
};

/* For an owner that watches events. It is called in the middle of a drain. */
struct event_listener {
	void (*on_sample)(void *context, const struct sample *sample); /* that an event caused */
	void (*on_change)(void *context,
			  struct process *process); /* it started, or mapped a file */
	void *context;
};

/* Follows processes, and turns whatever BPF captures in them into stacks. What triggers a capture,
 * and what becomes of the stack, is up to its owner. The members are for this folder's use. */
struct collector {
	struct logger logger;
	struct capture_options capture; /* with the defaults filled in */
	struct process_source *source;
	struct programs *programs;
	struct processes *processes;
	struct runtime_host host;
	struct stacks stacks;
	struct thread_table thread_table;
	struct task_labels task_labels;
	struct budget budget;
	struct scope *scope; /* NULL unless the target is one */

	/* The owner sets these. */
	void (*on_observation)(void *context, const struct observation *observation);
	void *context;
	struct event_listener listener;

	uint64_t unobserved_count; /* samples that came to nothing for lack of memory */

	struct debug_search debug_search;
	struct modules modules;
	uint64_t drained_at;
	struct drain_interval drain_interval;
};

MUST_USE struct error *collector_open(const struct collector_options *options,
				      struct collector **out);

/* Accepts NULL. */
void collector_free(struct collector *collector);

/* Handles what has arrived. False if more is waiting. */
bool collector_drain(struct collector *collector);

/* Handles all that is left, once the triggers have stopped. */
void collector_drain_all(struct collector *collector);

/* Waits for news, but not past `deadline` on the monotonic clock and not once `fd` is readable,
 * and then drains. `fd` may be -1. */
void collector_wait(struct collector *collector, uint64_t deadline, int fd);

/* Makes an observation of a sample that did not come through the ring. False without memory. */
MUST_USE bool collector_observe(struct collector *collector, const struct sample *sample,
				struct observation *observation);

/* Whether a reset is worth having to look names up again. */
bool collector_has_grown(const struct collector *collector);

/* Forgets all stacks and threads, so that a long run stays bounded. */
void collector_reset(struct collector *collector);
