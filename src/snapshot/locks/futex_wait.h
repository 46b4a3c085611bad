#pragma once

/* The arguments of the futex call in which a thread sleeps. */

#include "bpf/records.h"
#include "process/memory.h"

struct futex_wait {
	uint64_t address; /* 0 if the thread is in no such call */
	uint32_t value;   /* that the futex had; not for a lock with priority inheritance */
	int operation;    /* without its flags */
	bool is_shared;
	bool has_timeout;
};

struct futex_wait futex_wait_of(const struct thread_detail *thread);

bool futex_wait_inherits_priority(const struct futex_wait *wait);

/* Whether the call was made by syscall(), which a C library's own locks never use. */
bool futex_wait_is_generic(const struct thread_detail *thread, const struct memory *memory);
