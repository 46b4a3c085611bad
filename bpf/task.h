#pragma once

/* These helpers fill a sample from the kernel's description of a task, whether it is running or
 * not. */

#include "bpf/arch/registers.h"
#include "bpf/membership.h"

static __always_inline void begin_record(struct sample_record *record, struct task_struct *task,
					 __u32 pid, struct member *member)
{
	__builtin_memset(record, 0, sizeof(*record));
	record->type = RECORD_SAMPLE;
	record->time = now_ns();
	record->space = member->space;
	record->pid = pid;
	record->sleeps = FIELD(task, nvcsw);
	record->tid = visible_id(task);
	bpf_probe_read_kernel(record->process_name, TASK_NAME_BYTES,
			      FIELD(task, group_leader)->comm);
	bpf_probe_read_kernel(record->thread_name, TASK_NAME_BYTES, task->comm);
	__builtin_memcpy(record->executable, member->executable, sizeof(record->executable));
}

/* Until 5.16 the bit of PF_USER_WORKER meant something else, which every process inherits. */
static __always_inline unsigned int kernel_worker_flags(void)
{
	bool has_user_workers = bpf_core_field_exists(((struct kernel_clone_args *)0)->user_worker);

	return PF_KTHREAD | PF_IO_WORKER | (has_user_workers ? PF_USER_WORKER : 0);
}

static __always_inline enum user_state read_user_state(struct task_struct *task,
						       struct sample_record *record)
{
	unsigned int flags = FIELD(task, flags);

	if (flags & kernel_worker_flags())
		return USER_NONE;
	/* An event of an exiting thread comes before its stack is given up. */
	if (!FIELD(task, mm) || (flags & PF_EXITING && !record->event_bytes))
		return USER_IN_EXIT;
	/* The registers are the old program's, and the memory may be the new one's. */
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's switch is whole
	if (BIT_FIELD(task, in_execve))
		return USER_IN_EXEC;
	return read_user_registers(task, record->registers) ? USER_CAPTURED : USER_COMPAT;
}

static __always_inline struct stack_landmarks landmarks_of(struct task_struct *task)
{
	struct mm_struct *memory = BPF_CORE_READ(task, mm);

	return (struct stack_landmarks){
		.main_stack_top = BPF_CORE_READ(memory, start_stack),
		.signal_stack = BPF_CORE_READ(task, sas_ss_sp),
		.signal_stack_size = BPF_CORE_READ(task, sas_ss_size),
	};
}
