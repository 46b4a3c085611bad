#pragma once

/* The BPF programs read a thread's user registers from the kernel through these functions. Both of
 * the files below define the same names. */

#ifdef __TARGET_ARCH_arm64
#include "bpf/arch/arm64/registers.h"
#else
#include "bpf/arch/x86_64/registers.h"
#endif

#include <asm/unistd.h>

/* A kernel stack's size is a power of two, which depends on how the kernel was built. */
#define MIN_KERNEL_STACK_BYTES (16 << 10)
#define MAX_KERNEL_STACK_BYTES (128 << 10)
#define KERNEL_STACK_PADDING 16 /* at its top, on some */

struct pt_regs___sized {
} __attribute__((preserve_access_index));

/* Of the saved registers in a kernel stack. */
__u64 registers_offset;

/* As saved_registers(), for a task that the verifier takes for a mere number. */
static __always_inline const struct pt_regs *registers_in_stack(struct task_struct *task)
{
	return BPF_CORE_READ(task, stack) + registers_offset;
}

/* Where the kernel has put the registers with which the task last entered it. */
static __always_inline const struct pt_regs *saved_registers(struct task_struct *task)
{
	if (IS_PLAIN_BUILD)
		return registers_in_stack(task);
	return (void *)bpf_task_pt_regs(task);
}

/* Negative if the task entered the kernel in another way. */
static __always_inline __s64 system_call_number(struct task_struct *task)
{
	return read_system_call(saved_registers(task));
}

/* Where the task last entered the kernel. */
static __always_inline __u64 user_pc(struct task_struct *task)
{
	return read_pc(saved_registers(task));
}

/* False for 32-bit code. */
static __noinline bool read_user_registers(struct task_struct *task, __u64 *out)
{
	return read_registers(saved_registers(task), out);
}

/* The caller has come by the system call that runs a program on request, so its registers are known
 * by that call's number and first argument. */
static __always_inline bool find_saved_registers(struct task_struct *caller)
{
	static const int arguments[] = SYSTEM_CALL_ARGUMENTS;
	__u64 registers[REGISTER_COUNT];

	if (!IS_PLAIN_BUILD) {
		/* The verifier allows arithmetic on the pointer only once it has been stored. */
		volatile __u64 *offset = &registers_offset;

		*offset = (__u64)saved_registers(caller);
		*offset -= (__u64)BPF_CORE_READ(caller, stack);
		return true;
	}
	for (__u64 size = MIN_KERNEL_STACK_BYTES; size <= MAX_KERNEL_STACK_BYTES; size *= 2) {
		for (__u64 gap = 0; gap <= KERNEL_STACK_PADDING; gap += KERNEL_STACK_PADDING) {
			registers_offset = size - gap - bpf_core_type_size(struct pt_regs___sized);
			if (system_call_number(caller) == __NR_bpf &&
			    read_user_registers(caller, registers) &&
			    (__u32)registers[arguments[0]] == BPF_PROG_TEST_RUN)
				return true;
		}
	}
	return false;
}
