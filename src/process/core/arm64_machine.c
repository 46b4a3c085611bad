#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "process/core/machine.h"

#define SYSTEM_CALL_INSTRUCTION 0xd4000001 /* svc #0 */
#define COPY_TO_X0 0xaa0003e0              /* mov x0, x0; the source is a field of it */
#define SOURCE_SHIFT 16
#define REGISTER_FIELD 0x1fU
#define BRANCH_MASK 0x1c000000
#define BRANCH_CLASS 0x14000000
#define MAX_SETUP_INSTRUCTIONS 8

const uint16_t core_machine = EM_AARCH64;

static bool is_call(const struct memory *memory, uint64_t address)
{
	uint32_t instruction;

	return memory_read(memory, address, &instruction, sizeof(instruction)) &&
	       instruction == SYSTEM_CALL_INSTRUCTION;
}

/* These fail rather than start again, and their result has replaced their first argument. That is
 * harmless: it is either not shown, or a descriptor, and a negative one is left out. */
static bool fails_if_interrupted(uint64_t number)
{
	static const uint64_t numbers[] = {
		SYS_epoll_pwait,    SYS_epoll_pwait2, SYS_rt_sigtimedwait,
		SYS_semop,          SYS_semtimedop,   SYS_io_getevents,
		SYS_io_uring_enter, SYS_accept,       SYS_accept4,
		SYS_connect,        SYS_read,         SYS_write,
		SYS_recvfrom,       SYS_recvmsg,      SYS_sendto,
		SYS_sendmsg,
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (numbers[i] == number)
			return true;
	}
	return false;
}

/* Before the kernel acts on a signal, it puts a thread back in front of a call that can start
 * again, with its first argument restored. */
int64_t core_machine_read_thread(const struct core_thread *thread, const struct memory *memory,
				 struct sample_record *record)
{
	memcpy(record->registers, thread->registers, sizeof(record->registers));
	record->thread_pointer = thread->noted_thread_pointer;

	uint64_t pc = record->registers[REGISTER_PC];
	uint64_t number = record->registers[REGISTER_X8];
	bool has_failed = (int64_t)record->registers[REGISTER_RESULT] == -EINTR &&
			  fails_if_interrupted(number) && is_call(memory, pc - sizeof(uint32_t));
	return number <= INT32_MAX && (has_failed || is_call(memory, pc)) ? (int64_t)number : -1;
}

/* The result of a call has replaced its first argument, but the register from which that was copied
 * still has it. Gives 0 unless the straight code before the call shows which that is. */
static uint64_t recover_first_argument(const struct memory *memory, uint64_t call,
				       const __u64 *registers)
{
	uint32_t code[MAX_SETUP_INSTRUCTIONS];
	uint32_t written = 0;

	if (!memory_read(memory, call - sizeof(code), code, sizeof(code)))
		return 0;
	for (size_t i = ARRAY_SIZE(code); i-- && !(written & 1);) {
		uint32_t source = code[i] >> SOURCE_SHIFT & REGISTER_FIELD;

		if ((code[i] & BRANCH_MASK) == BRANCH_CLASS)
			break;
		if (code[i] == (COPY_TO_X0 | source << SOURCE_SHIFT))
			return source && source < REGISTER_SP && !(written >> source & 1)
				       ? registers[source]
				       : 0;
		written |= 1U << (code[i] & REGISTER_FIELD);
	}
	return 0;
}

bool core_machine_read_interrupted_futex(const struct memory *memory, uint64_t signal_frame,
					 __u64 registers[REGISTER_COUNT])
{
	uint64_t saved = signal_frame + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
	uint32_t value;

	if (!memory_read(memory, saved, registers, REGISTER_COUNT * sizeof(*registers)) ||
	    registers[REGISTER_X8] != SYS_futex)
		return false;
	if ((int64_t)registers[REGISTER_RESULT] != -EINTR)
		return is_call(memory, registers[REGISTER_PC]);

	uint64_t call = registers[REGISTER_PC] - sizeof(uint32_t);
	registers[REGISTER_X0] = recover_first_argument(memory, call, registers);
	return is_call(memory, call) &&
	       memory_read(memory, registers[REGISTER_X0], &value, sizeof(value)) &&
	       value == (uint32_t)registers[REGISTER_X2];
}
