#pragma once

/* The arm64 side of bpf/arch/arch.h. */

/* In DWARF's order, so that unwind rules index them directly. It is the kernel's order too. */
enum user_register {
	REGISTER_X0,
	REGISTER_X1,
	REGISTER_X2,
	REGISTER_X3,
	REGISTER_X4,
	REGISTER_X5,
	REGISTER_X6,
	REGISTER_X7,
	REGISTER_X8,
	REGISTER_X9,
	REGISTER_X10,
	REGISTER_X11,
	REGISTER_X12,
	REGISTER_X13,
	REGISTER_X14,
	REGISTER_X15,
	REGISTER_X16,
	REGISTER_X17,
	REGISTER_X18,
	REGISTER_X19,
	REGISTER_X20,
	REGISTER_X21,
	REGISTER_X22,
	REGISTER_X23,
	REGISTER_X24,
	REGISTER_X25,
	REGISTER_X26,
	REGISTER_X27,
	REGISTER_X28,
	REGISTER_FP,
	REGISTER_LR,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT
};

#define REGISTER_RESULT REGISTER_X0

#define SYSTEM_CALL_ARGUMENTS                                                                \
	{                                                                                    \
		REGISTER_X0, REGISTER_X1, REGISTER_X2, REGISTER_X3, REGISTER_X4, REGISTER_X5 \
	}

/* Modules lie on either side of the kernel proper. */
#define LOWEST_MODULE_ADDRESS 0xfff0000000000000ULL

#define KERNEL_INTERRUPT_ENTRY_PREFIX "el1h_64_"

#define RED_ZONE_BYTES 0

/* In glibc's thread descriptor: the first block of keys, and the pointers to all blocks. */
#define GLIBC_FIRST_KEY_BLOCK 0x110
#define GLIBC_KEY_BLOCKS 0x310

/* From the thread pointer: the address of the array of thread-local blocks. */
#define GLIBC_TLS_BLOCKS 0

#define SIGNAL_CONTEXT_ALIGNMENT 16
#define SIGNAL_CONTEXT_SEARCH_STEPS 1024
#define SIGNAL_CONTEXT_SP 432

/* Where Go's code keeps its `g`. */
#define GO_ROUTINE_REGISTER REGISTER_X28
