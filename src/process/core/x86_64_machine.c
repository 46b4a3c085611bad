#include <elf.h>
#include <errno.h>

#include "process/core/machine.h"

/* The kernel's own results for a call that is to be repeated. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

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
