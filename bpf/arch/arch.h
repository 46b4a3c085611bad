#pragma once

/* The facts about the architecture on which the BPF programs and user space must agree, such as
 * the order of the registers. Both of the files below define the same names. */

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "bpf/arch/arm64/facts.h"
#else
#include "bpf/arch/x86_64/facts.h"
#endif

/* The smallest size of a page, and so the unit in which memory is readable or not. The kernel's
 * own pages may be larger. */
#define PAGE_BYTES 4096

static inline unsigned long long untagged(unsigned long long address)
{
	return address & ~POINTER_TAG_BITS;
}

/* glibc keeps the values of the first thread-specific keys inside the thread's descriptor, and
 * those of later keys in blocks of the same shape. */
#define GLIBC_KEY_LIMIT 1024
#define GLIBC_KEYS_PER_BLOCK 32
#define GLIBC_KEY_SLOT_BYTES 16
#define GLIBC_KEY_SLOT_VALUE 8

/* Each library's block of thread-local variables has a slot in an array of the thread's. */
#define GLIBC_TLS_BLOCK_SLOT_BYTES 16

#define MUSL_MUTEX_BYTES 40

/* Where in a pthread_cond_t its waiters' futexes are. From glibc 2.41 they are one word nearer. */
#define GLIBC_CONDITION_FUTEX 40

/* The kernel puts a ucontext_t near the top of a signal stack, below the vector registers, whose
 * size varies. It is recognised by its description of that same stack, which is at this offset. */
#define SIGNAL_CONTEXT_STACK 16
