#pragma once

/* The arm64 side of bpf/arch/registers.h. */

#include <asm/ptrace.h>

#include "bpf/maps.h"

/* The kernel's public headers have only the start of this. */
struct pt_regs {
	struct user_pt_regs user;
};

struct pt_regs___whole {
	__u64 orig_x0;
	__s32 syscallno;
} __attribute__((preserve_access_index));

/* 32-bit code runs in user mode only, and has modes of its own. */
static __always_inline bool is_user_mode(const struct user_pt_regs *registers)
{
	return (registers->pstate & PSR_MODE_MASK) == PSR_MODE_EL0t;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static __always_inline __u64 first_argument(const struct pt_regs *registers)
{
	return registers->user.regs[0];
}

static __always_inline __u64 second_argument(const struct pt_regs *registers)
{
	return registers->user.regs[1];
}

static __always_inline __s64 saved_system_call(const struct pt_regs *registers)
{
	return ((const struct pt_regs___whole *)registers)->syscallno;
}

static __always_inline __s64 read_system_call(const struct pt_regs *saved)
{
	return BPF_CORE_READ((const struct pt_regs___whole *)saved, syscallno);
}

static __always_inline __u64 read_pc(const struct pt_regs *saved)
{
	__u64 pc;

	bpf_probe_read_kernel(&pc, sizeof(pc), &saved->user.pc);
	return pc;
}

/* False for 32-bit code. */
static __always_inline bool read_registers(const struct pt_regs *saved, __u64 *out)
{
	__u64 state;

	return !bpf_probe_read_kernel(out, REGISTER_COUNT * sizeof(*out), saved) &&
	       !bpf_probe_read_kernel(&state, sizeof(state), &saved->user.pstate) &&
	       !(state & PSR_MODE32_BIT);
}
