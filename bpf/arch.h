#pragma once

/* What BPF and user space must agree on about x86-64. */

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

#define PAGE_BYTES 4096

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_BYTES 128
