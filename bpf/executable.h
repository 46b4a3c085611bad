#pragma once

/* A member keeps the name of its program's file, since the kernel lets go of the file before a
 * process has ended, and /proc would be asked too late. */

#include "bpf/kernel.h"

/* In an exec, the new memory has no size until the process has got its new name too. A kernel
 * thread can borrow a process's memory. */
static __always_inline void note_executable(struct member *member, struct task_struct *task)
{
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	struct file *file = BPF_CORE_READ(memory, exe_file);

	if (!file || member->named_file == (__u64)file || !BPF_CORE_READ(memory, task_size) ||
	    BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return;
	bpf_probe_read_kernel_str(member->executable, sizeof(member->executable),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	member->named_file = (__u64)file;
}
