/* A library for ctypes with two OpenMP loops, whose names tell whose job a thread is doing, and a
 * thread of its own that works for nobody. */

#include <pthread.h>
#include <unistd.h>

#define ROUNDS 2000000

static _Thread_local volatile double sink;

__attribute__((noinline)) void add_up(void)
{
	for (int i = 0; i < ROUNDS; i++)
		sink += i;
}

__attribute__((noinline)) void multiply_out(void)
{
	for (int i = 0; i < ROUNDS; i++)
		sink *= i;
}

void add_in_parallel(void)
{
#pragma omp parallel
	add_up();
}

void multiply_in_parallel(void)
{
#pragma omp parallel
	multiply_out();
}

/* Writes a byte once it is inside the OpenMP library, and stays there. */
void stay_in_openmp(int fd)
{
#pragma omp parallel num_threads(1)
	if (write(fd, "", 1) == 1) {
		for (;;)
			pause();
	}
}

static void *work_for_nobody(void *unused)
{
	for (;;)
		multiply_out();
	return unused;
}

void start_own_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work_for_nobody, NULL);
}
