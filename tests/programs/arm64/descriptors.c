/* Prints lines of WHAT FOUND TRUE: what stacktap finds of a thread, and what its C library says. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "bpf/python/thread.h"

static struct py_walk walk;

static bool read_target(void *target, void *buffer, __u32 size, __u64 address)
{
	return memcpy(buffer, (void *)address, size);
}

PY_INLINE bool py_read(struct py_walk *unused, void *buffer, __u32 size, __u64 address)
{
	return read_target(NULL, buffer, size, address);
}

static void show(const char *what, __u64 found, __u64 expected)
{
	printf("%s %llx %llx\n", what, found, expected);
}

static void show_key(pthread_key_t least)
{
	struct {
		int is_initialized;
		pthread_key_t key;
	} tss = { 1 };

	do
		pthread_key_create(&tss.key, NULL);
	while (tss.key < least);
	pthread_setspecific(tss.key, &tss);
	walk.interpreter.thread_key = (__u64)&tss;
	show("key", py_read_own_slot(&walk) ? walk.word : 0, (__u64)&tss);
	for (pthread_key_t key = 0; key <= tss.key; key++)
		pthread_key_delete(key);
}

static void *show_thread(void *unused)
{
	py_set_thread(&walk, NULL, (__u64)__builtin_thread_pointer());
	show("id", walk.thread_id, (__u64)pthread_self());
#ifdef __GLIBC__
	show("mutex", GLIBC_MUTEX_BYTES, sizeof(pthread_mutex_t));
	show_key(1);
	show_key(GLIBC_KEYS_PER_BLOCK + 3);
#else
	show("mutex", MUSL_MUTEX_BYTES, sizeof(pthread_mutex_t));
#endif
	return NULL;
}

int main(void)
{
	pthread_t thread;

	show_thread(NULL);
	return pthread_create(&thread, NULL, show_thread, NULL) || pthread_join(thread, NULL);
}
