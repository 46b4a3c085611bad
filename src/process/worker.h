#pragma once

/* A worker is a thread for jobs that a target can block for any length of time: reading its memory,
 * its mappings or its files. The caller waits only until a deadline. */

#include "base/util.h"

struct worker;

struct job {
	/* Touches nothing but the job, since it may outlive everything else. */
	void (*run)(struct job *job);
	/* Frees a job that was given up on, once it has finished after all. */
	void (*discard)(struct job *job);
};

/* The `discard` of a job that is one allocation. */
void job_free(struct job *job);

/* Runs a job on `*worker`, starting a thread if that is NULL. After true the job is the caller's
 * again. After false it is gone: the thread that is stuck in it discards it and ends. A job
 * that is not blocked, but has much to do or lacks a CPU, gets 30 times as long. */
bool worker_run(struct worker **worker, struct job *job, uint64_t timeout_ns);

/* Accepts NULL. */
void worker_free(struct worker *worker);
