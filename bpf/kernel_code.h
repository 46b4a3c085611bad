#pragma once

/* What user space asks of kernel_code.bpf.c, and the answer. */

#include <linux/types.h>

struct kernel_code {
	__u64 address;
	__u32 size;
	__u32 fault_depth_offset; /* of `pagefault_disabled` in a task */
	__u8 bytes[16 << 10];
};
