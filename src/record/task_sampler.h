#pragma once

/* The task sampler accounts for the time of suspended asyncio tasks and greenlets, which is on no
 * thread's stack. It looks at each process at random moments, whatever its loop is doing. A task
 * that a look reads stands for the time since the look before (python/tasks/survey.h).
 *
 * Looks slow down so that together they take a small share of a CPU. They do so gradually: if one
 * costly look put off the next, the time after a burst of tasks would be misjudged. */

#include "collect/collector.h"
#include "profile/profile.h"
#include "record/task_stays.h"

/* The `thread` label of such time. Its `tid` is 0. */
#define TASKS_THREAD_NAME "[tasks]"

struct task_sampler;

/* `collector` must outlive the result. NULL without memory. */
struct task_sampler *task_sampler_new(struct collector *collector, uint64_t period_ns,
				      const struct task_sink *sink);

/* Drops what has not been settled. Accepts NULL. */
void task_sampler_free(struct task_sampler *sampler);

/* It learns of processes from their threads. */
void task_sampler_note_thread(struct task_sampler *sampler, const struct thread *thread);

/* When the next look should come, on the source's clock. */
uint64_t task_sampler_due(const struct task_sampler *sampler);

/* Looks at the process whose turn it is. */
void task_sampler_look(struct task_sampler *sampler);

/* For the beginning and the end of a profile. The looks count as made at `moment`, however long
 * they take. */
void task_sampler_look_at_all(struct task_sampler *sampler, uint64_t moment);

/* Leaves out the time between the first looks and the profile's start. */
void task_sampler_count_from(struct task_sampler *sampler, uint64_t start);

/* Charges all that has been seen. The collector may be reset afterwards. */
void task_sampler_settle(struct task_sampler *sampler, bool is_last);

/* Says that tasks were sampled, and what may have been missed since the last call. */
MUST_USE struct error *task_sampler_comment(struct task_sampler *sampler, struct profile *profile);
