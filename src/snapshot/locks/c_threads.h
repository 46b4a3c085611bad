#pragma once

/* A process's threads as its C library knows them. Locks record their owner by the address of its
 * descriptor, a pthread_t, or by its id in the process's own PID namespace. */

#include "base/table.h"
#include "snapshot/thread_stacks.h"

enum c_library {
	LIBRARY_UNKNOWN,
	LIBRARY_GLIBC,
	LIBRARY_MUSL,
};

struct c_thread {
	pid_t tid; /* stacktap's id for it */
	enum c_library library;
	uint64_t descriptor;
	uint32_t own_id;
};

/* Descriptors are read when they are first needed. Only the first two members are set at first. */
struct c_threads {
	const thread_stacks *entries;
	const struct memory *memory;
	VECTOR(struct c_thread) threads;
	struct table by_key;
	struct table listed; /* the keys of those in the library's own lists */
	bool is_listed;
	bool is_list_whole;
};

struct c_thread c_thread_read(const struct memory *memory, const struct sample_record *record);

/* `key` is a descriptor or an own id; no descriptor is as low as an id. NULL if none has it. */
const struct c_thread *c_threads_find(struct c_threads *threads, uint64_t key);

/* Whether it is certain that no thread has the key, not even one that is newer than the entries. */
bool c_threads_lack(struct c_threads *threads, uint64_t key);

void c_threads_clear(struct c_threads *threads);
