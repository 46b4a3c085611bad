/* Threads that wait for the C library's locks, and for futexes that only look like them. Each has a
 * name. Once all are asleep, they stay so. */

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FUTEX_WAIT_PRIVATE 128 /* musl comes without the kernel's headers */

struct role {
	char name[16];
	void (*play)(struct role *role);
	void *first, *second;
	pthread_barrier_t *barrier;
};

static struct role roles[64];
static size_t role_count;
static pthread_mutex_t mutexes[32];
static size_t mutex_count;

static void *run(void *argument)
{
	struct role *role = argument;

	prctl(PR_SET_NAME, role->name);
	role->play(role);
	return NULL;
}

static pthread_t start(struct role role)
{
	pthread_t thread;

	roles[role_count] = role;
	if (pthread_create(&thread, NULL, run, &roles[role_count++]))
		abort();
	return thread;
}

static pthread_barrier_t *new_barrier(unsigned int count)
{
	static pthread_barrier_t barriers[16];
	static size_t used;

	pthread_barrier_init(&barriers[used], NULL, count);
	return &barriers[used++];
}

static pthread_mutex_t *new_mutex(int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	if (set(&attributes, value) || pthread_mutex_init(&mutexes[mutex_count], &attributes))
		abort();
	return &mutexes[mutex_count++];
}

static void cross(struct role *role)
{
	pthread_mutex_lock(role->first);
	if (role->barrier)
		pthread_barrier_wait(role->barrier);
	pthread_mutex_lock(role->second);
}

static void pair(const char *name, pthread_mutex_t *one, pthread_mutex_t *other)
{
	struct role role = { .play = cross, .barrier = new_barrier(2) };

	for (int i = 0; i < 2; i++) {
		snprintf(role.name, sizeof(role.name), "%s-%d", name, i);
		role.first = i ? other : one;
		role.second = i ? one : other;
		start(role);
	}
}

static void take(struct role *role)
{
	pthread_mutex_lock(role->first);
}

static long gone_tid;

static void take_and_end(struct role *role)
{
	take(role);
	gone_tid = syscall(SYS_gettid);
}

static void take_in_time(struct role *role)
{
	pthread_mutex_timedlock(role->first, &(struct timespec){ time(NULL) + 1000000, 0 });
}

static void join(struct role *role)
{
	pthread_barrier_wait(role->barrier);
	pthread_join(*(pthread_t *)role->first, NULL);
}

static void read_locked(struct role *role)
{
	pthread_rwlock_rdlock(role->first);
}

static void write_locked(struct role *role)
{
	pthread_rwlock_wrlock(role->first);
}

static void wait_for_notice(struct role *role)
{
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(role->first);
	for (;;)
		pthread_cond_wait(&condition, role->first);
}

static void wait_for_post(struct role *role)
{
	sem_wait(role->first);
}

static void wait_at_barrier(struct role *role)
{
	pthread_barrier_wait(role->barrier);
}

static void print(struct role *role)
{
	fputs("never", role->first);
}

/* A program's own lock, whose neighbours happen to be what a mutex has. */
static void wait_for_twin(struct role *role)
{
	static _Alignas(8) uint32_t words[12] = { 2, 0, 0, 1 };

	(void)role;
	words[2] = (uint32_t)getpid();
	syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void start_pairs(void)
{
	int (*type)(pthread_mutexattr_t *, int) = pthread_mutexattr_settype;

	pair("normal", new_mutex(type, PTHREAD_MUTEX_NORMAL),
	     new_mutex(type, PTHREAD_MUTEX_NORMAL));
	pair("typed", new_mutex(type, PTHREAD_MUTEX_RECURSIVE),
	     new_mutex(type, PTHREAD_MUTEX_ERRORCHECK));
	pair("inherits", new_mutex(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT),
	     new_mutex(type, PTHREAD_MUTEX_RECURSIVE));
	pair("robust", new_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST),
	     new_mutex(type, PTHREAD_MUTEX_RECURSIVE));
	pair("shared", new_mutex(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED),
	     new_mutex(type, PTHREAD_MUTEX_RECURSIVE));

	pthread_mutex_t *own = new_mutex(type, PTHREAD_MUTEX_NORMAL);
	start((struct role){ "itself", cross, own, .second = own });

	static pthread_t joiners[2];
	pthread_barrier_t *barrier = new_barrier(3);
	joiners[0] = start((struct role){ "join-0", join, &joiners[1], .barrier = barrier });
	joiners[1] = start((struct role){ "join-1", join, &joiners[0], .barrier = barrier });
	pthread_barrier_wait(barrier);
}

static void start_others(void)
{
	static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
	static pthread_rwlock_t read = PTHREAD_RWLOCK_INITIALIZER;
	static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
	static sem_t semaphore;
	pthread_mutex_t *held = new_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_t *left = new_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);

	pthread_mutex_lock(held);
	start((struct role){ "impatient", take_in_time, .first = held });
	pthread_join(start((struct role){ "gone", take_and_end, .first = left }), NULL);
	while (syscall(SYS_tgkill, getpid(), gone_tid, 0) == 0)
		usleep(1000);
	start((struct role){ "orphan", take, .first = left });

	pthread_rwlock_wrlock(&written);
	start((struct role){ "reader", read_locked, .first = &written });
	start((struct role){ "writer", write_locked, .first = &written });
	pthread_rwlock_rdlock(&read);
	start((struct role){ "idle-writer", write_locked, .first = &read });

	sem_init(&semaphore, 0, 0);
	flockfile(stderr);
	start((struct role){ "idle-condition", wait_for_notice, .first = &guard });
	start((struct role){ "idle-semaphore", wait_for_post, .first = &semaphore });
	start((struct role){ "idle-barrier", wait_at_barrier, .barrier = new_barrier(2) });
	start((struct role){ "idle-stream", print, .first = stderr });
	start((struct role){ "idle-twin", .play = wait_for_twin });
}

int main(void)
{
	prctl(PR_SET_NAME, "main");
	start_pairs();
	start_others();
	puts("ready");
	fflush(stdout);
	pause();
}
