/* Threads that wait in known ways. usage: waits SCENE [BUSY_THREADS]
 *
 * It prints "ready", plays the scene after a line of input, prints "done", and stays. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define PAGE 4096
#define ROUNDS 50

static pthread_barrier_t start, end;
static volatile int is_over;

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void begin(void)
{
	puts("ready");
	getchar();
}

NAMED static void work(double cpu)
{
	for (double goal = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu;
	     seconds(CLOCK_THREAD_CPUTIME_ID) < goal;) {
		for (volatile int i = 0; i < 20000; i++)
			;
	}
}

NAMED static int rest(int microseconds)
{
	return usleep(microseconds) + 1;
}

NAMED static void alternate(void)
{
	double resting = 0;
	double began = seconds(CLOCK_MONOTONIC);

	for (int round = 0; round < ROUNDS; round++) {
		work(0.009);
		resting -= seconds(CLOCK_MONOTONIC);
		rest(21000);
		resting += seconds(CLOCK_MONOTONIC);
	}
	printf("%f %f\n", seconds(CLOCK_MONOTONIC) - began, resting);
}

static void *keep_busy(void *unused)
{
	pthread_barrier_wait(&start);
	while (!is_over)
		work(0.001);
	pthread_barrier_wait(&end);
	pause();
	return unused;
}

/* Works 30% and sleeps 70%, if it has a CPU. Prints the seconds in all, and those in rest(). */
static void rhythm(int busy_count)
{
	pthread_t thread;

	pthread_barrier_init(&start, NULL, busy_count + 1);
	pthread_barrier_init(&end, NULL, busy_count + 1);
	for (int i = 0; i < busy_count; i++)
		pthread_create(&thread, NULL, keep_busy, NULL);
	begin();
	pthread_barrier_wait(&start);
	alternate();
	is_over = 1;
	pthread_barrier_wait(&end);
}

/* The parent of a vfork waits as it would for a disk. */
NAMED static void wait_for_child(void)
{
	char byte;

	if (vfork() == 0)
		_exit(write(1, "ready\n", 6) + read(0, &byte, 1) < 0);
}

NAMED static void *visit(void *lived)
{
	double began = seconds(CLOCK_MONOTONIC);

	rest(4000);
	*(double *)lived += seconds(CLOCK_MONOTONIC) - began;
	return NULL;
}

/* Threads that live for less than a tick. Prints the sum of their lives. */
static void visitors(void)
{
	double lived = 0;
	pthread_t thread;

	begin();
	for (int i = 0; i < 500; i++) {
		pthread_create(&thread, NULL, visit, &lived);
		pthread_join(thread, NULL);
	}
	printf("%f\n", lived);
}

/* Sleeps with a page in its stack that nobody will ever supply. */
static void *sleep_over_a_hole(void *faults)
{
	char page[PAGE] __attribute__((aligned(PAGE)));
	struct uffdio_register hole = { .range = { (size_t)page, PAGE },
					.mode = UFFDIO_REGISTER_MODE_MISSING };

	if (madvise(page, PAGE, MADV_DONTNEED) || ioctl(*(int *)faults, UFFDIO_REGISTER, &hole))
		abort();
	puts("ready");
	pause();
	return NULL;
}

/* Once a reader is stuck in the hole, does what needs the lock on its address space. */
static void hole(void)
{
	static int faults;
	struct uffd_msg fault;
	pthread_t thread;

	faults = syscall(SYS_userfaultfd, O_CLOEXEC);
	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }))
		abort();
	pthread_create(&thread, NULL, sleep_over_a_hole, &faults);
	if (read(faults, &fault, sizeof(fault)) != sizeof(fault))
		abort();
	for (int i = 0; i < 1000; i++)
		munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (!strcmp(argv[1], "rhythm"))
		rhythm(argc > 2 ? atoi(argv[2]) : 0);
	else if (!strcmp(argv[1], "vfork"))
		wait_for_child();
	else if (!strcmp(argv[1], "visitors"))
		visitors();
	else
		hole();
	puts("done");
	while (getchar() != EOF)
		;
	return 0;
}
