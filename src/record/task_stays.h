#pragma once

/* A stay is the time that one task has spent in one place. It is held back until the profile ends,
 * since only then is it known whether the task was parked there throughout. */

#include "collect/observation.h"

/* Time of suspended tasks. */
struct task_charge {
	const struct thread *thread; /* stands for all tasks of the process */
	stack_id stack;
	label_set_id labels;
	uint64_t ns;
};

struct task_sink {
	/* `parked` is the value of that label, or NULL. */
	void (*on_charge)(void *context, const struct task_charge *charge, const char *parked);
	void *context;
};

struct task_sighting {
	struct task_charge charge;
	uint64_t identity; /* of the task */
	uint64_t wait;     /* as in struct lineage */
	bool is_lively;
};

/* Those of one process. A zeroed one is empty. */
struct task_stays {
	struct table stays;
	uint64_t span_ns; /* for which the process has had tasks; the owner adds to it */
	size_t kept_count;
};

void task_stays_add(struct task_stays *stays, const struct task_sighting *sighting,
		    const struct task_sink *sink);

/* Charges all, and begins afresh. Unless `judges`, none counts as parked. */
void task_stays_settle(struct task_stays *stays, bool judges, const struct task_sink *sink);
