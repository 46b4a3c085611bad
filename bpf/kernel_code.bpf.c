/* Copies a function of the kernel. Run on request, and attached to nothing. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/kernel_code.h"
#include "vmlinux/vmlinux.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct kernel_code code;

SEC("raw_tp")
int copy_function(void *context)
{
	__u64 size = code.size;

	code.fault_depth_offset = bpf_core_field_offset(struct task_struct, pagefault_disabled);
	return size > sizeof(code.bytes) ||
	       bpf_probe_read_kernel(code.bytes, size, (void *)code.address);
}
