/* Threads that spin at the bottom of large stacks, so that a few samples fill the ring.
 *
 * usage: deep_spinners THREADS */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME_BYTES 8192
#define DEPTH 120

static pthread_barrier_t arrived;
static volatile int is_over;

__attribute__((noinline)) static int descend(int depth)
{
	volatile char room[FRAME_BYTES];

	memset((char *)room, depth, sizeof(room));
	if (depth)
		return descend(depth - 1) + room[depth];
	pthread_barrier_wait(&arrived);
	while (!is_over)
		;
	return room[0];
}

static void *spinner(void *unused)
{
	return descend(DEPTH) ? unused : &arrived;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 1;
	pthread_t thread = 0;

	pthread_barrier_init(&arrived, NULL, count + 1);
	for (int i = 0; i < count; i++)
		pthread_create(&thread, NULL, spinner, NULL);
	pthread_barrier_wait(&arrived);
	puts("ready");
	fflush(stdout);
	return pthread_join(thread, NULL);
}
