#pragma once

/* The members of the kernel's types that only events read. CO-RE ignores a name's suffix. */

#include "vmlinux/vmlinux.h"

#define SIGNAL_UNKILLABLE 0x40
#define PF_FORKNOEXEC 0x40
#define PF_SIGNALED 0x400

struct signal_struct___events {
	unsigned int flags;
} __attribute__((preserve_access_index));

struct task_struct___events {
	struct task_struct *real_parent;
	__u64 start_boottime;
	int exit_code;
} __attribute__((preserve_access_index));
