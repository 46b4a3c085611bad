#pragma once

/* Recognising a futex as a C library's mutex, read-write lock or thread. Many other things are
 * futexes too, so every member and every argument of the call must be as the library has it. */

#include "snapshot/locks/c_threads.h"
#include "snapshot/locks/futex_wait.h"

struct pthread_wait {
	const char *noun; /* NULL if the futex is no lock */
	uint64_t address;
	uint32_t owner;    /* an id in the owner's own PID namespace, or 0 */
	bool is_shared;    /* so the owner may be of another process */
	bool is_reentrant; /* so its owner never waits for it */
};

/* Whether the futex may be one of those, by the call alone. */
bool pthread_wait_is_possible(const struct futex_wait *futex);

struct pthread_wait pthread_wait_read(const struct memory *memory, enum c_library library,
				      const struct futex_wait *futex);

/* The descriptor of the thread that the wait joins, if it is a join. */
uint64_t pthread_wait_joined(enum c_library library, const struct futex_wait *futex);
