/* The main thread is in a deadlock of mutexes, and a handler raises again the signal that ends it.
 * With "restart" the call that it interrupts would start again. */

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mine = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t yours = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void die(int number)
{
	raise(number);
}

static void *cross(void *unused)
{
	pthread_setname_np(pthread_self(), "other");
	pthread_mutex_lock(&yours);
	pthread_barrier_wait(&barrier);
	if (write(1, "ready\n", 6) > 0)
		pthread_mutex_lock(&mine);
	return unused;
}

int main(int count, char **words)
{
	struct sigaction action = { .sa_handler = die, .sa_flags = SA_RESETHAND | SA_NODEFER };
	pthread_t thread;

	if (count > 1 && strcmp(words[1], "restart") == 0)
		action.sa_flags |= SA_RESTART;
	sigaction(SIGABRT, &action, NULL);
	pthread_setname_np(pthread_self(), "MainThread");
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_mutex_lock(&mine);
	pthread_create(&thread, NULL, cross, NULL);
	pthread_barrier_wait(&barrier);
	return pthread_mutex_lock(&yours);
}
