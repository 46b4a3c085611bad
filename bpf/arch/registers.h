#pragma once

/* The BPF programs read a thread's user registers from the kernel through these functions. Both of
 * the files below define the same names. */

#ifdef __TARGET_ARCH_arm64
#include "bpf/arch/arm64/registers.h"
#else
#include "bpf/arch/x86_64/registers.h"
#endif

/* Where the kernel has put the registers with which the task last entered it. */
static __always_inline const struct pt_regs *saved_registers(struct task_struct *task)
{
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
