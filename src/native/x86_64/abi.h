#pragma once

/* The x86-64 side of native/arch.h. */

#include <elf.h>

#define ELF_MACHINE EM_X86_64
#define MULTIARCH_FOLDER "x86_64-linux-gnu"
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT
#define RELOCATION_GLOBAL R_X86_64_GLOB_DAT

/* The address of every instruction is a multiple of this. */
#define INSTRUCTION_ALIGNMENT 1

/* How far a call itself moves the stack pointer. */
#define CALL_PUSH_BYTES 8

/* The register that unwind tables name for the return address. */
#define REGISTER_RETURN REGISTER_PC

/* The letters that a CIE's augmentation may have besides those of every architecture. */
#define IDLE_AUGMENTATIONS ""

/* Whether a process's entry code may jump to a function, with 0 for a return address. */
#define ENTRY_MAY_JUMP false

/* How many addresses a signal frame adds to a walk along frame pointers. */
#define SIGNAL_FRAME_RECORDS 0

/* How much of a getter must be seen. */
#define GETTER_BYTES 12

static inline bool may_be_return_column(uint64_t number)
{
	return number == REGISTER_RETURN;
}

/* Whether a call-frame instruction only says that the return address is signed, or no longer. */
static inline bool toggles_signature(uint8_t operation)
{
	(void)operation;
	return false;
}

/* A return address as it was before it was signed. */
static inline uint64_t strip_signature(uint64_t address)
{
	return address;
}

/* For a thread just after the system call that ends a signal handler: whether it made that call.
 * Every system call keeps the address that it returns to in rcx. */
static inline bool is_in_signal_return(const uint64_t registers[REGISTER_COUNT])
{
	return registers[REGISTER_RCX] == registers[REGISTER_PC];
}
