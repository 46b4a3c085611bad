/* Threads in the state that the argument names. Each has the name of its function. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define RESIDENT_COUNT 40

static volatile int sink;

static void start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, NULL);
	pthread_setname_np(thread, name);
	pthread_detach(thread);
}

static KEPT void *sleeper(void *unused)
{
	while (!sink)
		pause();
	return unused;
}

static KEPT void *spinner(void *unused)
{
	while (!sink)
		;
	return unused;
}

static KEPT void *forker(void *unused)
{
	if (vfork() == 0) {
		pause();
		_exit(0);
	}
	return unused;
}

static void *passer(void *unused)
{
	usleep(100);
	return unused;
}

/* Lasting threads are mixed in among passing ones, in the kernel's list too. */
static void *churner(void *unused)
{
	for (int round = 0; !sink; round++) {
		pthread_t threads[4];

		for (int i = 0; i < 4; i++)
			pthread_create(&threads[i], NULL, passer, NULL);
		if (round < RESIDENT_COUNT)
			start(sleeper, "sleeper");
		if (round == RESIDENT_COUNT)
			puts("ready");
		for (int i = 0; i < 4; i++)
			pthread_join(threads[i], NULL);
	}
	return unused;
}

int main(int count, char **arguments)
{
	const char *state = count > 1 ? arguments[1] : "";

	setlinebuf(stdout);
	if (strcmp(state, "churn") == 0) {
		start(churner, "churner");
		sleeper(NULL);
	}
	if (strcmp(state, "starved") == 0) {
		cpu_set_t one;

		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof(one), &one);
		for (int i = 0; i < 8; i++)
			start(spinner, "spinner");
	} else if (strcmp(state, "disk") == 0) {
		start(forker, "forker");
	} else {
		start(sleeper, "sleeper");
	}
	puts("ready");
	if (strcmp(state, "zombie") == 0)
		pthread_exit(NULL);
	sleeper(NULL);
	return sink;
}
