#pragma once

/* A worker has threads for jobs that a target can block for any length of time: reading its memory,
 * its mappings or its files. Its owner either waits for a job until a deadline, or submits it and
 * goes on. However many jobs are stuck, the threads are bounded. */

#include "base/util.h"

#define MAX_WORKER_THREADS 32

struct worker;

/* A job that has been submitted. */
struct ticket;

struct job {
	/* Touches nothing but the job, since it may outlive everything else. */
	void (*run)(struct job *job);
	/* Frees a job that was given up on, once it has finished after all. */
	void (*discard)(struct job *job);
};

/* The `discard` of a job that is one allocation. */
void job_free(struct job *job);

struct job_terms {
	/* Jobs of one lane, other than 0, take turns. So what blocks them all costs one thread. */
	uint64_t lane;
	/* The job may wait for a FUSE server, which not even SIGKILL ends. It then runs in a
	 * process that shares this one's memory and descriptors, and so cannot keep it from ending.
	 */
	bool is_apart;
	/* Gets a job that was submitted back, in worker_collect(). */
	void (*on_done)(void *context, struct job *job);
	void *context;
};

/* It starts threads only as they are needed. NULL without memory. */
struct worker *worker_new(void);

/* Starts the worker's one and only thread, unless it has it. A job that runs apart may submit only
 * to such a worker, since a thread that it started would belong to its own short-lived process. */
void worker_start_sole_thread(struct worker *worker);

/* Gives up all jobs. Those that are stuck end with their threads later. Accepts NULL. */
void worker_free(struct worker *worker);

/* Runs a job on `*worker`, which is made if it is NULL. After true the job is the caller's again.
 * After false it is gone. The deadline is as for worker_await(). */
bool worker_run(struct worker **worker, struct job *job, uint64_t timeout_ns);

/* The same, on terms. It fails at once while worker_lane_is_late(). */
bool worker_run_on_terms(struct worker **worker, struct job *job, struct job_terms terms,
			 uint64_t timeout_ns);

/* NULL without memory, and the job is then still the caller's. The ticket lasts until `on_done` is
 * called. */
struct ticket *worker_submit(struct worker *worker, struct job *job, struct job_terms terms);

/* Whether the job has finished in time. One that is not blocked, but has much to do or lacks a CPU,
 * gets 30 times as long. */
bool worker_await(struct worker *worker, const struct ticket *ticket, uint64_t timeout_ns);

/* For how long calls of this function have found no sign that the job, or what it queues behind,
 * is getting on. */
uint64_t worker_stalled_ns(struct worker *worker, const struct ticket *ticket);

/* Whether a job of that lane is running or waiting. */
bool worker_lane_is_taken(struct worker *worker, uint64_t lane);

/* Whether the lane has yet to get past a job that missed its deadline, or all threads are stuck.
 * Ask before making a job that runs apart: even its discarding has to queue. */
bool worker_lane_is_late(struct worker *worker, uint64_t lane);

/* Gives a job up. It is discarded as soon as it does not run. */
void worker_cancel(struct worker *worker, struct ticket *ticket);

/* Discards a job that has not been submitted, in a thread if it is one that runs apart. */
void worker_discard(struct worker *worker, struct job *job, struct job_terms terms);

/* Readable while worker_collect() has something to do. */
int worker_fd(const struct worker *worker);

/* Calls `on_done` of one finished job, or with NULL of all. */
void worker_collect(struct worker *worker, struct ticket *wanted);

/* The CPU time of the jobs that ran apart, which this process's own clock leaves out. */
uint64_t worker_cpu_apart_ns(struct worker *worker);
