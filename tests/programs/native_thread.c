/* A library whose thread never meets the interpreter that loaded it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>

static volatile unsigned long sink;

void *native_work(void *milliseconds)
{
	struct timespec used = { 0 };

	pthread_setname_np(pthread_self(), "native-worker");
	while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < *(int *)milliseconds) {
		for (int i = 0; i < 1000000; i++)
			sink += i;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return NULL;
}

int run_native_thread(int milliseconds)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, native_work, &milliseconds) ||
	       pthread_join(thread, NULL);
}
