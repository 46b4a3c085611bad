#pragma once

/* How a thread's C library, or Go, is found from its registers. User space shares this header; the
 * includer defines read_target(). Both of the files below define these functions:
 *
 * thread_id_of()          what pthread_self() gives in the thread, or 0
 * is_c_library_thread()   whether the thread pointer is right above the stack, if it is near it
 * interrupted_call()      the system call that a stopped thread will repeat, if the kernel has
 *                         forgotten it; otherwise -1
 * find_routine()          the address of Go's `g`, or 0 if the thread is not Go's */

#include <stdbool.h>

#include "bpf/records.h"

/* What thread_id_of() needs to work in, in words. */
#define THREAD_ID_ROOM 64

/* The start of Go's `g`, which describes a goroutine or a thread's system stack. */
struct go_routine {
	__u64 stack_low;
	__u64 stack_high;
	__u64 unused[4];
	__u64 machine; /* Go's `m` */
	__u64 parked_sp;
};

static bool read_target(void *target, void *buffer, __u32 size, __u64 address);

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "bpf/arch/arm64/threads.h"
#else
#include "bpf/arch/x86_64/threads.h"
#endif
