#include "unit.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_share_one_other_thread_that_takes_no_signals),
		cmocka_unit_test(a_stuck_job_holds_up_no_other_and_is_discarded_when_it_ends),
		cmocka_unit_test(a_busy_job_is_not_taken_for_a_stuck_one),
		cmocka_unit_test(an_endless_job_is_given_up_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
