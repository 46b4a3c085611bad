#include "process/worker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/apart.h"
#include "base/clock.h"
#include "process/memory.h"
#include "process/procfs.h"

/* libdw and libiberty recurse. Only the pages in use take memory. */
#define STACK_BYTES (2 << 20)
#define TIMEOUT_SLICES 4
#define BUSY_PATIENCE_FACTOR 30

/* So many jobs run at once, not counting those that have run for longer than this. */
#define MAX_FRESH_JOBS 4
#define FRESH_NS (100 * NS_PER_MS)

/* For the jobs that close files, as the worker is freed. */
#define LAST_JOBS_TIMEOUT_NS (200 * NS_PER_MS)

struct runner {
	struct worker *worker;
	pthread_t thread;
	pid_t tid; /* 0 until it has started */
	pid_t apart_pid;
	struct ticket *ticket; /* NULL when idle */
	uint64_t started_at;
	uint64_t cpu_ns; /* at `moved_at` */
	uint64_t moved_at;
};

struct ticket {
	TAILQ_ENTRY(ticket) link;
	struct job *job;
	struct job_terms terms;
	struct runner *runner; /* NULL unless it is running */
	bool is_awaited;       /* by worker_run_on_terms() */
	bool is_done;
	bool is_cancelled;
};

TAILQ_HEAD(tickets, ticket);

struct worker {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t has_result;
	struct tickets queued;
	struct tickets done;
	struct runner runners[MAX_WORKER_THREADS];
	size_t runner_count;
	size_t references; /* the owner and the threads */
	int event_fd;
	uint64_t cpu_apart_ns;
	bool is_stopping;
	bool has_sole_thread;
};

#define for_each_runner(runner, worker)                 \
	for (struct runner *runner = (worker)->runners; \
	     (runner) < (worker)->runners + (worker)->runner_count; (runner)++)

void job_free(struct job *job)
{
	free(job);
}

struct worker *worker_new(void)
{
	AUTO_FREE struct worker *worker = calloc(1, sizeof(*worker));

	if (!worker || (worker->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return NULL;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->has_work, NULL);
	pthread_cond_init(&worker->has_result, NULL);
	TAILQ_INIT(&worker->queued);
	TAILQ_INIT(&worker->done);
	worker->references = 1;
	return TAKE(worker);
}

static void unlock_and_leave(struct worker *worker)
{
	bool is_last = --worker->references == 0;

	pthread_mutex_unlock(&worker->lock);
	if (!is_last)
		return;
	close(worker->event_fd);
	pthread_cond_destroy(&worker->has_work);
	pthread_cond_destroy(&worker->has_result);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
}

static struct runner *runner_in_lane(struct worker *worker, uint64_t lane)
{
	for_each_runner(runner, worker) {
		if (lane && runner->ticket && runner->ticket->terms.lane == lane)
			return runner;
	}
	return NULL;
}

static struct ticket *next_to_start(struct worker *worker)
{
	struct ticket *ticket;

	TAILQ_FOREACH(ticket, &worker->queued, link) {
		if (!runner_in_lane(worker, ticket->terms.lane))
			return ticket;
	}
	return NULL;
}

static void run_job(void *job)
{
	memory_batch(((struct job *)job)->run, job);
}

static void discard_job(void *job)
{
	((struct job *)job)->discard(job);
}

/* Called with the lock, which it lets go meanwhile. */
static void perform(struct runner *runner, void (*action)(void *job))
{
	const struct ticket *ticket = runner->ticket;
	uint64_t cpu_ns = 0;

	pthread_mutex_unlock(&runner->worker->lock);
	if (ticket->terms.is_apart)
		cpu_ns = apart_call(action, ticket->job, &runner->apart_pid);
	else
		action(ticket->job);
	pthread_mutex_lock(&runner->worker->lock);
	runner->worker->cpu_apart_ns += cpu_ns;
}

static void staff(struct worker *worker);

static void see_through(struct runner *runner, struct ticket *ticket)
{
	struct worker *worker = runner->worker;

	TAILQ_REMOVE(&worker->queued, ticket, link);
	ticket->runner = runner;
	runner->ticket = ticket;
	runner->started_at = runner->moved_at = monotonic_ns();
	staff(worker);
	if (!ticket->is_cancelled)
		perform(runner, run_job);
	if (ticket->is_cancelled) {
		perform(runner, discard_job);
		free(ticket);
	} else {
		ticket->runner = NULL;
		ticket->is_done = true;
		if (!ticket->is_awaited) {
			TAILQ_INSERT_TAIL(&worker->done, ticket, link);
			eventfd_write(worker->event_fd, 1);
		}
	}
	runner->ticket = NULL;
	pthread_cond_broadcast(&worker->has_result);
}

static void *serve(void *argument)
{
	struct runner *runner = argument;
	struct worker *worker = runner->worker;

	pthread_mutex_lock(&worker->lock);
	runner->tid = gettid();
	for (struct ticket *ticket; (ticket = next_to_start(worker)) || !worker->is_stopping;) {
		if (ticket)
			see_through(runner, ticket);
		else
			pthread_cond_wait(&worker->has_work, &worker->lock);
	}
	unlock_and_leave(worker);
	return NULL;
}

static void start_runner(struct worker *worker)
{
	struct runner *runner = &worker->runners[worker->runner_count];
	pthread_attr_t attributes;
	sigset_t signals;

	/* A fault that is blocked ends the process, and an image survives this one. */
	sigfillset(&signals);
	sigdelset(&signals, SIGBUS);
	*runner = (struct runner){ .worker = worker };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_attr_setsigmask_np(&attributes, &signals) == 0 &&
	    pthread_create(&runner->thread, &attributes, serve, runner) == 0) {
		worker->runner_count++;
		worker->references++;
	}
	pthread_attr_destroy(&attributes);
}

/* Finds a thread for the next job that can start. That thread does the same for the one after. */
static void staff(struct worker *worker)
{
	size_t fresh_count = 0;
	bool has_idle = false;

	if (!next_to_start(worker))
		return;

	uint64_t now = monotonic_ns();
	for_each_runner(runner, worker) {
		has_idle |= !runner->ticket;
		fresh_count += runner->ticket && now - runner->started_at < FRESH_NS;
	}
	if (has_idle)
		pthread_cond_signal(&worker->has_work);
	else if (fresh_count < MAX_FRESH_JOBS && worker->runner_count < MAX_WORKER_THREADS &&
		 !worker->is_stopping && !worker->has_sole_thread)
		start_runner(worker);
}

void worker_start_sole_thread(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->has_sole_thread = true;
	if (!worker->runner_count)
		start_runner(worker);
	pthread_mutex_unlock(&worker->lock);
}

static struct ticket *submit(struct worker *worker, struct ticket model)
{
	struct ticket *ticket = malloc(sizeof(*ticket));

	if (!ticket)
		return NULL;
	*ticket = model;
	pthread_mutex_lock(&worker->lock);
	TAILQ_INSERT_TAIL(&worker->queued, ticket, link);
	staff(worker);
	pthread_mutex_unlock(&worker->lock);
	return ticket;
}

struct ticket *worker_submit(struct worker *worker, struct job *job, struct job_terms terms)
{
	return submit(worker, (struct ticket){ .job = job, .terms = terms });
}

void worker_discard(struct worker *worker, struct job *job, struct job_terms terms)
{
	if (!terms.is_apart ||
	    !submit(worker, (struct ticket){ .job = job, .terms = terms, .is_cancelled = true }))
		job->discard(job);
}

/* A thread is waiting for a CPU too if it has yet to start, or to see that its process has ended.
 */
static bool is_runnable(const struct runner *runner)
{
	pid_t apart_pid = __atomic_load_n(&runner->apart_pid, __ATOMIC_RELAXED);

	return !runner->tid || (apart_pid && procfs_thread_is_runnable(apart_pid)) ||
	       procfs_thread_is_runnable(runner->tid);
}

/* Whether the job waits for that thread: to run it, or to clear its lane or make room for it. */
static bool depends_on(const struct ticket *ticket, const struct runner *runner)
{
	const struct runner *ahead =
		ticket->runner ?: runner_in_lane(runner->worker, ticket->terms.lane);

	return !ahead || ahead == runner;
}

static bool is_busy(struct worker *worker, const struct ticket *ticket)
{
	for_each_runner(runner, worker) {
		if ((ticket ? depends_on(ticket, runner) : runner->ticket != NULL) &&
		    is_runnable(runner))
			return true;
	}
	return false;
}

static bool has_jobs(struct worker *worker)
{
	for_each_runner(runner, worker) {
		if (runner->ticket)
			return true;
	}
	return !TAILQ_EMPTY(&worker->queued);
}

/* Waits for one job, or with NULL for all. It waits in slices, so that time for which this whole
 * process was stopped counts as one. */
static bool wait_for(struct worker *worker, const struct ticket *ticket, uint64_t timeout_ns)
{
	for (int patience = TIMEOUT_SLICES * BUSY_PATIENCE_FACTOR;;) {
		struct timespec deadline =
			timespec_from_ns(monotonic_ns() + timeout_ns / TIMEOUT_SLICES);

		do {
			if (ticket ? ticket->is_done : !has_jobs(worker))
				return true;
		} while (patience > 0 && timeout_ns &&
			 pthread_cond_clockwait(&worker->has_result, &worker->lock, CLOCK_MONOTONIC,
						&deadline) == 0);
		if (patience <= 0 || !timeout_ns)
			return false;
		staff(worker);
		patience -= is_busy(worker, ticket) ? 1 : BUSY_PATIENCE_FACTOR;
	}
}

bool worker_await(struct worker *worker, const struct ticket *ticket, uint64_t timeout_ns)
{
	pthread_mutex_lock(&worker->lock);

	bool is_done = wait_for(worker, ticket, timeout_ns);
	pthread_mutex_unlock(&worker->lock);
	return is_done;
}

static uint64_t cpu_time_of(const struct runner *runner)
{
	pid_t apart_pid = __atomic_load_n(&runner->apart_pid, __ATOMIC_RELAXED);
	struct timespec time = { 0 };
	clockid_t clock;

	if ((apart_pid ? clock_getcpuclockid(apart_pid, &clock)
		       : pthread_getcpuclockid(runner->thread, &clock)) == 0)
		clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t worker_stalled_ns(struct worker *worker, const struct ticket *ticket)
{
	uint64_t moved_at = 0;

	pthread_mutex_lock(&worker->lock);
	for_each_runner(runner, worker) {
		if (ticket->is_done || !depends_on(ticket, runner))
			continue;

		uint64_t cpu_ns = cpu_time_of(runner);
		if (cpu_ns != runner->cpu_ns || !runner->ticket || is_runnable(runner))
			runner->moved_at = monotonic_ns();
		runner->cpu_ns = cpu_ns;
		moved_at = MAX(moved_at, runner->moved_at);
	}

	uint64_t stalled_ns = ticket->is_done ? 0 : monotonic_ns() - moved_at;
	pthread_mutex_unlock(&worker->lock);
	return stalled_ns;
}

bool worker_lane_is_taken(struct worker *worker, uint64_t lane)
{
	pthread_mutex_lock(&worker->lock);

	bool is_taken = runner_in_lane(worker, lane) != NULL;
	const struct ticket *ticket;
	TAILQ_FOREACH(ticket, &worker->queued, link)
		is_taken |= ticket->terms.lane == lane;
	pthread_mutex_unlock(&worker->lock);
	return is_taken;
}

static void unlist_done(struct worker *worker, struct ticket *ticket)
{
	eventfd_t count;

	TAILQ_REMOVE(&worker->done, ticket, link);
	if (TAILQ_EMPTY(&worker->done))
		eventfd_read(worker->event_fd, &count);
}

/* Called with the lock. Discarding a job that runs apart may block too, so a thread does that. */
static void cancel(struct worker *worker, struct ticket *ticket)
{
	ticket->is_cancelled = true;
	if (ticket->runner)
		return;
	if (!ticket->is_done)
		TAILQ_REMOVE(&worker->queued, ticket, link);
	else if (!ticket->is_awaited)
		unlist_done(worker, ticket);
	if (ticket->terms.is_apart) {
		TAILQ_INSERT_TAIL(&worker->queued, ticket, link);
		staff(worker);
	} else {
		ticket->job->discard(ticket->job);
		free(ticket);
	}
}

void worker_cancel(struct worker *worker, struct ticket *ticket)
{
	pthread_mutex_lock(&worker->lock);
	cancel(worker, ticket);
	pthread_mutex_unlock(&worker->lock);
}

/* A job that only closes a file is cancelled from the start, but was not given up on. */
static bool is_late(const struct ticket *ticket)
{
	return ticket && ticket->is_cancelled && ticket->is_awaited;
}

bool worker_lane_is_late(struct worker *worker, uint64_t lane)
{
	size_t stuck_count = 0;

	pthread_mutex_lock(&worker->lock);
	for_each_runner(runner, worker)
		stuck_count += runner->ticket && runner->ticket->is_cancelled;

	const struct runner *ahead = runner_in_lane(worker, lane);
	bool is_stuck = stuck_count == MAX_WORKER_THREADS || (ahead && is_late(ahead->ticket));
	const struct ticket *ticket;
	TAILQ_FOREACH(ticket, &worker->queued, link)
		is_stuck |= lane && ticket->terms.lane == lane && is_late(ticket);
	pthread_mutex_unlock(&worker->lock);
	return is_stuck;
}

bool worker_run_on_terms(struct worker **slot, struct job *job, struct job_terms terms,
			 uint64_t timeout_ns)
{
	struct worker *worker = *slot = *slot ?: worker_new();
	struct ticket *ticket =
		worker && !worker_lane_is_late(worker, terms.lane)
			? submit(worker,
				 (struct ticket){ .job = job, .terms = terms, .is_awaited = true })
			: NULL;

	if (!ticket) {
		terms.is_apart &= worker != NULL;
		worker_discard(worker, job, terms);
		return false;
	}
	pthread_mutex_lock(&worker->lock);

	bool is_done = wait_for(worker, ticket, timeout_ns);
	if (is_done)
		free(ticket);
	else
		cancel(worker, ticket);
	pthread_mutex_unlock(&worker->lock);
	return is_done;
}

bool worker_run(struct worker **worker, struct job *job, uint64_t timeout_ns)
{
	return worker_run_on_terms(worker, job, (struct job_terms){ 0 }, timeout_ns);
}

int worker_fd(const struct worker *worker)
{
	return worker->event_fd;
}

static struct ticket *take_done(struct worker *worker, struct ticket *wanted)
{
	pthread_mutex_lock(&worker->lock);
	staff(worker);

	struct ticket *ticket = wanted ?: TAILQ_FIRST(&worker->done);
	if (ticket)
		unlist_done(worker, ticket);
	pthread_mutex_unlock(&worker->lock);
	return ticket;
}

void worker_collect(struct worker *worker, struct ticket *wanted)
{
	for (struct ticket *ticket; (ticket = take_done(worker, wanted));) {
		struct ticket done = *ticket;

		free(ticket);
		done.terms.on_done(done.terms.context, done.job);
		if (wanted)
			return;
	}
}

uint64_t worker_cpu_apart_ns(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);

	uint64_t cpu_ns = worker->cpu_apart_ns;
	pthread_mutex_unlock(&worker->lock);
	return cpu_ns;
}

/* Jobs that were given up on before have had their time. */
static bool has_stuck_job(struct worker *worker)
{
	for_each_runner(runner, worker) {
		if (is_late(runner->ticket))
			return true;
	}
	return false;
}

void worker_free(struct worker *worker)
{
	pthread_t idle[MAX_WORKER_THREADS];
	size_t idle_count = 0;

	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	for_each_runner(runner, worker) {
		if (runner->ticket)
			runner->ticket->is_cancelled = true;
	}
	for (struct ticket *ticket = TAILQ_FIRST(&worker->queued); ticket;
	     ticket = TAILQ_NEXT(ticket, link))
		ticket->is_cancelled = true;
	while (!TAILQ_EMPTY(&worker->done))
		cancel(worker, TAILQ_FIRST(&worker->done));

	bool is_clear = wait_for(worker, NULL, has_stuck_job(worker) ? 0 : LAST_JOBS_TIMEOUT_NS);
	worker->is_stopping = true;
	pthread_cond_broadcast(&worker->has_work);
	for_each_runner(runner, worker) {
		if (is_clear)
			idle[idle_count++] = runner->thread;
		else
			pthread_detach(runner->thread);
	}
	unlock_and_leave(worker);
	while (idle_count)
		pthread_join(idle[--idle_count], NULL);
}
