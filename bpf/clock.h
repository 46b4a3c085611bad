#pragma once

/* The clock on which all records are timed: stacktap's own monotonic one. In a time namespace that
 * differs from the kernel's, so bpf_ktime_get_ns() must not be compared with it. */

#include "bpf/kernel.h"

/* What stacktap's time namespace adds to the kernel's clock. It wraps if that is negative. */
__u64 clock_offset_ns;

/* Not from /proc/self/timens_offsets, which tells the offsets of children yet to be made. */
static __always_inline void find_clock_offset(struct task_struct *own)
{
	if (!bpf_core_field_exists(((struct time_namespace *)0)->offsets))
		return;

	struct time_namespace *namespace = BPF_CORE_READ(own, nsproxy, time_ns);
	clock_offset_ns = BPF_CORE_READ(namespace, offsets.monotonic.tv_sec) * 1000000000ULL +
			  BPF_CORE_READ(namespace, offsets.monotonic.tv_nsec);
}

static __always_inline __u64 from_kernel_time(__u64 time)
{
	return time + clock_offset_ns;
}

static __always_inline __u64 now_ns(void)
{
	return from_kernel_time(bpf_ktime_get_ns());
}
