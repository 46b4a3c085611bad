#include "snapshot/locks/futex_wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>

struct futex_wait futex_wait_of(const struct thread_detail *thread)
{
	static const enum user_register arguments[] = SYSTEM_CALL_ARGUMENTS;
	const __u64 *registers = thread->record.registers;
	int operation = (int)registers[arguments[1]];
	struct futex_wait wait = {
		.address = registers[arguments[0]],
		.value = (uint32_t)registers[arguments[2]],
		.operation = operation & FUTEX_CMD_MASK,
		.is_shared = !(operation & FUTEX_PRIVATE_FLAG),
		.has_timeout = registers[arguments[3]],
	};
	/* After a stop and a continue, a wait with a timeout goes on under another number. */
	bool is_futex = thread->system_call == SYS_futex ||
			(thread->system_call == SYS_restart_syscall && wait.has_timeout &&
			 wait.address >= PAGE_BYTES);
	bool is_wait = wait.operation == FUTEX_WAIT || wait.operation == FUTEX_WAIT_BITSET ||
		       futex_wait_inherits_priority(&wait);

	return is_futex && is_wait ? wait : (struct futex_wait){ 0 };
}

bool futex_wait_inherits_priority(const struct futex_wait *wait)
{
	return wait->operation == FUTEX_LOCK_PI || wait->operation == FUTEX_LOCK_PI2;
}

/* A stopped thread may have been put back in front of its call. */
bool futex_wait_is_generic(const struct thread_detail *thread, const struct memory *memory)
{
	const size_t size = sizeof(GENERIC_CALL_CODE) - 1;
	uint8_t code[sizeof(GENERIC_CALL_CODE) - 1 + SYSTEM_CALL_BYTES];

	return memory_read(memory, thread->record.registers[REGISTER_PC] - size, code,
			   sizeof(code)) &&
	       memmem(code, sizeof(code), GENERIC_CALL_CODE, size);
}
