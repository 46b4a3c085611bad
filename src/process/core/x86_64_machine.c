#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "process/core/machine.h"

/* The kernel's own results for a call that is to be repeated. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

#define CALL_CODE "\x0f\x05"
#define FUTEX_CALL_CODE "\xb8\xca\0\0\0" CALL_CODE /* mov eax, SYS_futex; syscall */

const uint16_t core_machine = EM_X86_64;

int64_t core_machine_read_thread(const struct core_thread *thread, const struct memory *memory,
				 struct sample_record *record)
{
	struct user_regs_struct saved;

	(void)memory;
	memcpy(&saved, thread->registers, sizeof(saved));

	const __u64 in_dwarf_order[REGISTER_COUNT] = {
		saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
		saved.rbp, saved.rsp, saved.r8,  saved.r9,  saved.r10, saved.r11,
		saved.r12, saved.r13, saved.r14, saved.r15, saved.rip,
	};
	memcpy(record->registers, in_dwarf_order, sizeof(in_dwarf_order));
	record->thread_pointer = saved.fs_base;

	uint64_t error = -saved.rax;
	bool was_interrupted =
		error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK);
	return was_interrupted && saved.orig_rax <= INT32_MAX ? (int64_t)saved.orig_rax : -1;
}

static bool has_code(const struct memory *memory, uint64_t address, const char *code, size_t size)
{
	char found[sizeof(FUTEX_CALL_CODE)];

	return memory_read(memory, address, found, size) && memcmp(found, code, size) == 0;
}

/* No other call that sleeps has such an operation, and the address of its third argument. */
static bool has_arguments_of_wait(const struct memory *memory, const __u64 *registers)
{
	int operation = (int)registers[REGISTER_RSI];
	uint32_t value;

	return (operation == FUTEX_WAIT_PRIVATE ||
		((operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
		 (uint32_t)registers[REGISTER_R9] == FUTEX_BITSET_MATCH_ANY)) &&
	       memory_read(memory, registers[REGISTER_RDI], &value, sizeof(value)) &&
	       value == (uint32_t)registers[REGISTER_RDX];
}

/* A call that is to start again has its number back. In one that fails, the result replaces it. */
bool core_machine_read_interrupted_futex(const struct memory *memory, uint64_t signal_frame,
					 __u64 registers[REGISTER_COUNT])
{
	static const int places[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	const size_t whole_size = sizeof(FUTEX_CALL_CODE) - 1;
	gregset_t saved;

	if (!memory_read(memory, signal_frame + offsetof(ucontext_t, uc_mcontext.gregs), saved,
			 sizeof(saved)))
		return false;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers[i] = (uint64_t)saved[places[i]];

	uint64_t pc = registers[REGISTER_PC];
	if (saved[REG_RAX] == SYS_futex)
		return has_code(memory, pc, CALL_CODE, SYSTEM_CALL_BYTES);
	return saved[REG_RAX] == -EINTR &&
	       (has_code(memory, pc - whole_size, FUTEX_CALL_CODE, whole_size) ||
		(has_code(memory, pc - SYSTEM_CALL_BYTES, CALL_CODE, SYSTEM_CALL_BYTES) &&
		 has_arguments_of_wait(memory, registers)));
}
