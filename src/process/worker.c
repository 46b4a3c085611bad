#include "process/worker.h"

#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "process/memory.h"
#include "process/procfs.h"

#define WORKER_STACK_BYTES (512 << 10)
#define TIMEOUT_SLICES 4
#define BUSY_PATIENCE_FACTOR 30

struct worker {
	pthread_t thread;
	pid_t tid; /* 0 until it has started */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job *job; /* NULL when idle */
	bool is_stopping;
	bool is_abandoned; /* the thread frees this itself */
};

void job_free(struct job *job)
{
	free(job);
}

static void destroy(struct worker *worker)
{
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
}

static void *serve(void *argument)
{
	struct worker *worker = argument;
	struct job *job = NULL;

	pthread_mutex_lock(&worker->lock);
	worker->tid = gettid();
	while (!worker->is_stopping) {
		job = worker->job;
		if (!job) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		memory_batch(job->run, job);
		pthread_mutex_lock(&worker->lock);
		if (worker->is_abandoned)
			break;
		worker->job = NULL;
		pthread_cond_signal(&worker->changed);
	}

	bool is_abandoned = worker->is_abandoned;
	pthread_mutex_unlock(&worker->lock);
	if (is_abandoned && job) {
		job->discard(job);
		destroy(worker);
	}
	return NULL;
}

static struct worker *start(void)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	pthread_attr_t attributes;
	sigset_t signals;

	if (!worker)
		return NULL;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);

	sigfillset(&signals);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
	bool started = pthread_attr_setsigmask_np(&attributes, &signals) == 0 &&
		       pthread_create(&worker->thread, &attributes, serve, worker) == 0;
	pthread_attr_destroy(&attributes);
	if (started)
		return worker;
	destroy(worker);
	return NULL;
}

/* A worker that has yet to start is waiting for a CPU too. */
static bool is_busy(const struct worker *worker)
{
	return !worker->tid || procfs_own_thread_is_runnable(worker->tid);
}

/* Waits in slices, so that time for which this whole process was stopped counts as one. */
static bool wait_for_job(struct worker *worker, uint64_t timeout_ns)
{
	for (int patience = TIMEOUT_SLICES * BUSY_PATIENCE_FACTOR; worker->job && patience > 0;) {
		struct timespec deadline =
			timespec_from_ns(monotonic_ns() + timeout_ns / TIMEOUT_SLICES);

		if (pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC,
					   &deadline) != 0)
			patience -= is_busy(worker) ? 1 : BUSY_PATIENCE_FACTOR;
	}
	return !worker->job;
}

bool worker_run(struct worker **slot, struct job *job, uint64_t timeout_ns)
{
	if (!*slot)
		*slot = start();

	struct worker *worker = *slot;
	if (!worker) {
		job->discard(job);
		return false;
	}

	pthread_mutex_lock(&worker->lock);
	worker->job = job;
	pthread_cond_signal(&worker->changed);

	bool finished = wait_for_job(worker, timeout_ns);
	if (!finished) {
		worker->is_abandoned = true;
		pthread_detach(worker->thread);
		*slot = NULL;
	}
	pthread_mutex_unlock(&worker->lock);
	return finished;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_signal(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	destroy(worker);
}
