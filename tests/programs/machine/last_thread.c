/* The first thread ends. Another prints "ready" and is busy in survive() for CPU_SECONDS.
 *
 * usage: last_thread CPU_SECONDS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_t first;
volatile unsigned long sink;

static void *survive(void *seconds)
{
	pthread_join(first, NULL);
	puts("ready");
	fflush(stdout);
	while (clock() < atof(seconds) * CLOCKS_PER_SEC) {
		for (int i = 0; i < 1000000; i++)
			sink += i;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t second;

	first = pthread_self();
	if (argc != 2 || pthread_create(&second, NULL, survive, argv[1]))
		return 1;
	pthread_exit(NULL);
}
