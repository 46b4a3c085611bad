#pragma once

/* The facts about x86-64 on which the BPF programs and user space must agree, such as the order of
 * the registers. */

/* In DWARF's order, so that unwind rules index them directly. */
enum user_register {
	REGISTER_RAX,
	REGISTER_RDX,
	REGISTER_RCX,
	REGISTER_RBX,
	REGISTER_RSI,
	REGISTER_RDI,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	REGISTER_PC,
	REGISTER_COUNT
};

#define SYSTEM_CALL_ARGUMENTS                                                                    \
	{                                                                                        \
		REGISTER_RDI, REGISTER_RSI, REGISTER_RDX, REGISTER_R10, REGISTER_R8, REGISTER_R9 \
	}

#define PAGE_BYTES 4096

/* No module lies below this. The kernel proper, placed at random, may lie above it. */
#define LOWEST_MODULE_ADDRESS 0xffffffffa0000000ULL

/* How the names of the kernel's entry points for interrupts and exceptions begin. */
#define KERNEL_INTERRUPT_ENTRY_PREFIX "asm_"

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_BYTES 128

/* glibc keeps the values of the first thread-specific keys inside the thread's descriptor, to
 * which the thread pointer leads, and those of later keys in blocks of the same shape. */
#define GLIBC_KEY_LIMIT 1024
#define GLIBC_KEYS_PER_BLOCK 32
#define GLIBC_FIRST_KEY_BLOCK 0x310
#define GLIBC_KEY_BLOCKS 0x510
#define GLIBC_KEY_SLOT_BYTES 16
#define GLIBC_KEY_SLOT_VALUE 8

/* The descriptor also points to an array with each library's block of thread-local variables. */
#define GLIBC_TLS_BLOCKS 8
#define GLIBC_TLS_BLOCK_SLOT_BYTES 16

/* Where in a pthread_cond_t its waiters' futexes are. From glibc 2.41 they are one word nearer. */
#define GLIBC_CONDITION_FUTEX 40

/* The kernel puts a ucontext_t near the top of a signal stack, below the vector registers, whose
 * size varies. It is recognised by its description of that same stack. */
#define SIGNAL_CONTEXT_ALIGNMENT 64
#define SIGNAL_CONTEXT_SEARCH_STEPS 256
#define SIGNAL_CONTEXT_STACK 16
#define SIGNAL_CONTEXT_SP 160
