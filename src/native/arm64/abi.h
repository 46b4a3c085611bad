#pragma once

/* The arm64 side of native/arch.h. x86_64/abi.h says what each name means. */

#include <asm/unistd.h>
#include <elf.h>

#define ELF_MACHINE EM_AARCH64
#define MULTIARCH_FOLDER "aarch64-linux-gnu"
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define RELOCATION_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define RELOCATION_GLOBAL R_AARCH64_GLOB_DAT

#define INSTRUCTION_ALIGNMENT 4
#define CALL_PUSH_BYTES 0
#define REGISTER_RETURN REGISTER_LR

/* Return addresses are signed with the second key; the frame has memory tags. */
#define IDLE_AUGMENTATIONS "BG"

/* musl's does. */
#define ENTRY_MAY_JUMP true

/* It holds the interrupted x30, which may be a caller's address or a leftover. */
#define SIGNAL_FRAME_RECORDS 1

#define GETTER_BYTES 16

#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c
#define CFA_NEGATE_RA_STATE 0x2d

/* glibc's rawmemchr keeps its return address in x15. */
static inline bool may_be_return_column(uint64_t number)
{
	return number < REGISTER_COUNT && number != REGISTER_SP;
}

static inline bool toggles_signature(uint8_t operation)
{
	return operation == CFA_NEGATE_RA_STATE || operation == CFA_NEGATE_RA_STATE_WITH_PC;
}

/* Which bits a signature takes depends on the kernel's size of an address space, from 39 to 52
 * bits. That is the same for all processes, so the processor is asked. One that cannot sign takes
 * the instruction, xpaclri, for a nop. */
static inline uint64_t strip_signature(uint64_t address)
{
	register uint64_t x30 __asm__("x30") = address;

	__asm__("hint 7" : "+r"(x30));
	return x30;
}

static inline bool is_in_signal_return(const uint64_t registers[REGISTER_COUNT])
{
	return registers[REGISTER_X8] == __NR_rt_sigreturn;
}
