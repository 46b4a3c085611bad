/* Threads that are moved to another CPU just after they fell asleep beside a busy one. Each prints
 * its id and the time on the monotonic clock before its last turn. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define SLEEPER_COUNT 40

static atomic_int sleeping;
static cpu_set_t crowded, others;

static double seconds_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *crowd(void *unused)
{
	sched_setaffinity(0, sizeof(crowded), &crowded);
	while (sleeping < SLEEPER_COUNT)
		;
	return unused;
}

/* A short turn after a nap is more than its share, so the scheduler keeps it queued in its sleep.
 */
static void *sleeper(void *unused)
{
	sched_setaffinity(0, sizeof(crowded), &crowded);
	printf("%d %f\n", gettid(), seconds_of(CLOCK_MONOTONIC));
	usleep(3000);

	double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + 0.0005;
	while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < end)
		;
	sleeping++;
	pause();
	return unused;
}

int main(void)
{
	int cpu = sched_getcpu();
	pthread_t thread;

	sched_getaffinity(0, sizeof(others), &others);
	CPU_SET(cpu, &crowded);
	if (CPU_COUNT(&others) > 1)
		CPU_CLR(cpu, &others);
	sched_setaffinity(0, sizeof(others), &others);
	pthread_create(&thread, NULL, crowd, NULL);
	for (int i = 0; i < SLEEPER_COUNT; i++) {
		pthread_create(&thread, NULL, sleeper, NULL);
		while (sleeping <= i)
			usleep(50);
		usleep(50);
		pthread_setaffinity_np(thread, sizeof(others), &others);
	}
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
