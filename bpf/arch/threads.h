#pragma once

/* How a thread's C library, or Go, is found from its registers. User space shares this header; the
 * includer defines read_target(). Both of the files below define these functions:
 *
 * thread_id_of()          what pthread_self() gives in the thread, or 0
 * is_c_library_thread()   whether the thread pointer is right above the stack, if it is near it
 * interrupted_call()      the system call that a stopped thread will repeat, if the kernel has
 *                         forgotten it; otherwise -1
 * find_routine()          the address of Go's `g`, if it is in its usual place; otherwise 0 */

#include <stdbool.h>

#include "bpf/records.h"

/* What thread_id_of() needs to work in, in words. */
#define THREAD_ID_ROOM 64

/* The start of Go's `g`, which describes a goroutine or a thread's system stack. */
struct go_routine {
	struct go_stack stack;
	__u64 unused[4];
	__u64 machine; /* Go's `m` */
	__u64 parked_sp;
	__u64 parked_pc;
	__u64 unused_parked[2];
	__u64 parked_link[2]; /* the first from Go 1.25 on, and the second before */
};

#define GO_MACHINE_OFFSET __builtin_offsetof(struct go_routine, machine)

static bool read_target(void *target, void *buffer, __u32 size, __u64 address);

/* A `g` points to its `m`, which begins with the `g` of its system stack, which points back. */
static inline __attribute__((always_inline)) bool is_routine(void *target, __u64 address)
{
	__u64 machine;
	__u64 word;

	return address >= PAGE_BYTES &&
	       read_target(target, &machine, sizeof(machine), address + GO_MACHINE_OFFSET) &&
	       machine >= PAGE_BYTES && read_target(target, &word, sizeof(word), machine) &&
	       word >= PAGE_BYTES &&
	       read_target(target, &word, sizeof(word), word + GO_MACHINE_OFFSET) &&
	       word == machine;
}

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "bpf/arch/arm64/threads.h"
#else
#include "bpf/arch/x86_64/threads.h"
#endif
