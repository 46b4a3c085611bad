#include "unit.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "process/worker.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)
#define BUSY_NS (400 * NS_PER_MS)

struct gated_job {
	struct job job;
	sem_t may_finish;
	sem_t discarded;
	pid_t thread;
	bool takes_signals;
};

static void run(struct job *base)
{
	struct gated_job *job = (struct gated_job *)base;
	sigset_t blocked;

	sem_wait(&job->may_finish);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	job->takes_signals = !sigismember(&blocked, SIGINT);
	job->thread = gettid();
}

static void discard(struct job *base)
{
	sem_post(&((struct gated_job *)base)->discarded);
}

static struct job *prepare(struct gated_job *job, bool may_finish)
{
	*job = (struct gated_job){ .job = { run, discard } };
	sem_init(&job->may_finish, 0, may_finish);
	sem_init(&job->discarded, 0, 0);
	return &job->job;
}

static void jobs_share_one_other_thread_that_takes_no_signals(void **state)
{
	struct worker *worker = NULL;
	struct gated_job first;
	struct gated_job second;

	(void)state;
	assert_true(worker_run(&worker, prepare(&first, true), PATIENCE_NS));
	assert_true(worker_run(&worker, prepare(&second, true), PATIENCE_NS));
	worker_free(worker);

	assert_int_not_equal(first.thread, gettid());
	assert_int_equal(first.thread, second.thread);
	assert_false(first.takes_signals);
	assert_int_equal(sem_trywait(&first.discarded), -1);
}

static void a_stuck_job_holds_up_no_other_and_is_discarded_when_it_ends(void **state)
{
	struct worker *worker = NULL;
	static struct gated_job stuck; /* its thread may outlive this call */
	struct gated_job next;

	(void)state;
	assert_false(worker_run(&worker, prepare(&stuck, false), NS_PER_MS));
	assert_true(worker_run(&worker, prepare(&next, true), PATIENCE_NS));
	worker_free(worker);

	assert_int_equal(sem_trywait(&stuck.discarded), -1);
	sem_post(&stuck.may_finish);
	assert_int_equal(sem_wait(&stuck.discarded), 0);
}

static void stay_busy(struct job *base)
{
	uint64_t end = monotonic_ns() + BUSY_NS;

	(void)base;
	while (monotonic_ns() < end)
		;
}

static void a_busy_job_is_not_taken_for_a_stuck_one(void **state)
{
	struct worker *worker = NULL;
	struct job busy = { stay_busy, NULL };

	(void)state;
	assert_true(worker_run(&worker, &busy, BUSY_NS / 2));
	worker_free(worker);
}

static void spin_until_let_go(struct job *base)
{
	while (sem_trywait(&((struct gated_job *)base)->may_finish) != 0)
		;
}

static void an_endless_job_is_given_up_too(void **state)
{
	struct worker *worker = NULL;
	static struct gated_job endless; /* its thread may outlive this call */

	(void)state;
	prepare(&endless, false)->run = spin_until_let_go;
	assert_false(worker_run(&worker, &endless.job, NS_PER_MS));
	sem_post(&endless.may_finish);
	assert_int_equal(sem_wait(&endless.discarded), 0);
}

static void a_lane_that_is_stuck_takes_no_second_thread(void **state)
{
	const struct job_terms terms = { .lane = 7 };
	struct worker *worker = NULL;
	static struct gated_job stuck; /* its thread may outlive this call */
	struct gated_job next;

	(void)state;
	/* A job that has not started by its deadline is only discarded. */
	do
		assert_false(worker_run_on_terms(&worker, prepare(&stuck, false), terms,
						 10 * NS_PER_MS));
	while (sem_trywait(&stuck.discarded) == 0);
	for (int i = 0; i < 2 * MAX_WORKER_THREADS; i++) {
		assert_false(
			worker_run_on_terms(&worker, prepare(&next, true), terms, PATIENCE_NS));
		assert_int_equal(sem_trywait(&next.discarded), 0);
		assert_int_equal(next.thread, 0);
	}
	assert_true(worker_run(&worker, prepare(&next, true), PATIENCE_NS));

	sem_post(&stuck.may_finish);
	while (worker_lane_is_taken(worker, terms.lane))
		sched_yield();
	assert_true(worker_run_on_terms(&worker, prepare(&next, true), terms, PATIENCE_NS));
	worker_free(worker);
}

static void a_lane_is_late_until_it_is_past_the_job_that_missed_its_deadline(void **state)
{
	const struct job_terms terms = { .lane = 7, .is_apart = true };
	struct worker *worker = worker_new();
	static struct gated_job ahead; /* its thread may outlive this call */
	static struct gated_job missed;

	(void)state;
	assert_non_null(worker_submit(worker, prepare(&ahead, false), terms));
	assert_false(worker_lane_is_late(worker, terms.lane));
	assert_false(worker_run_on_terms(&worker, prepare(&missed, true), terms, NS_PER_MS));
	assert_true(worker_lane_is_late(worker, terms.lane));
	assert_false(worker_lane_is_late(worker, terms.lane + 1));

	sem_post(&ahead.may_finish);
	while (worker_lane_is_taken(worker, terms.lane))
		sched_yield();
	assert_false(worker_lane_is_late(worker, terms.lane));
	assert_int_equal(missed.thread, 0);
	worker_free(worker);
}

static void discard_slowly(struct job *base)
{
	discard(base);
	sem_wait(&((struct gated_job *)base)->may_finish);
}

static void closing_a_file_does_not_make_its_lane_late(void **state)
{
	const struct job_terms terms = { .lane = 7, .is_apart = true };
	struct worker *worker = worker_new();
	static struct gated_job closing; /* its thread may outlive this call */

	(void)state;
	prepare(&closing, false)->discard = discard_slowly;
	worker_discard(worker, &closing.job, terms);
	assert_int_equal(sem_wait(&closing.discarded), 0);
	assert_false(worker_lane_is_late(worker, terms.lane));
	sem_post(&closing.may_finish);
	worker_free(worker);
}

static void stuck_jobs_take_a_bounded_number_of_threads(void **state)
{
	struct worker *worker = NULL;
	static struct gated_job stuck[3 * MAX_WORKER_THREADS];
	size_t running_count = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(stuck); i++)
		assert_false(worker_run(&worker, prepare(&stuck[i], false), 10 * NS_PER_MS));
	for (size_t i = 0; i < ARRAY_SIZE(stuck); i++) {
		sem_post(&stuck[i].may_finish);
		sem_wait(&stuck[i].discarded);
		running_count += stuck[i].thread != 0;
	}
	assert_in_range(running_count, 1, MAX_WORKER_THREADS);
	worker_free(worker);
}

static void count_job(void *count, struct job *job)
{
	(void)job;
	++*(int *)count;
}

static void a_job_that_runs_apart_shares_memory_and_comes_back(void **state)
{
	struct worker *worker = worker_new();
	struct gated_job job;
	char own_thread[32];
	int count = 0;
	struct job_terms terms = { .is_apart = true, .on_done = count_job, .context = &count };

	(void)state;
	assert_non_null(worker_submit(worker, prepare(&job, false), terms));
	worker_collect(worker, NULL);
	assert_int_equal(count, 0);
	sem_post(&job.may_finish);
	assert_int_equal(poll(&(struct pollfd){ worker_fd(worker), POLLIN, 0 }, 1, -1), 1);
	worker_collect(worker, NULL);
	assert_int_equal(count, 1);
	assert_int_equal(poll(&(struct pollfd){ worker_fd(worker), POLLIN, 0 }, 1, 0), 0);

	snprintf(own_thread, sizeof(own_thread), "/proc/self/task/%d", job.thread);
	assert_true(job.thread > 0 && access(own_thread, F_OK) != 0);
	worker_free(worker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_share_one_other_thread_that_takes_no_signals),
		cmocka_unit_test(a_stuck_job_holds_up_no_other_and_is_discarded_when_it_ends),
		cmocka_unit_test(a_busy_job_is_not_taken_for_a_stuck_one),
		cmocka_unit_test(an_endless_job_is_given_up_too),
		cmocka_unit_test(a_lane_that_is_stuck_takes_no_second_thread),
		cmocka_unit_test(a_lane_is_late_until_it_is_past_the_job_that_missed_its_deadline),
		cmocka_unit_test(closing_a_file_does_not_make_its_lane_late),
		cmocka_unit_test(stuck_jobs_take_a_bounded_number_of_threads),
		cmocka_unit_test(a_job_that_runs_apart_shares_memory_and_comes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
