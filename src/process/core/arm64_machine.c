#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "process/core/machine.h"

#define SYSTEM_CALL_INSTRUCTION 0xd4000001 /* svc #0 */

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
