/* The least that a sampler on the cpu-clock timer can cost: nothing at all, or one read of the
 * target's memory for each Python frame. */

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u64 namespace_device = 0;
const volatile __u64 namespace_inode = 0;
const volatile __u32 target_pid = 0;
const volatile __u32 read_count = 0;

__u64 sample_count;

static long read_word(__u32 index, __u64 *stack_pointer)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word),
			    (void *)(*stack_pointer + index % 64 * sizeof(word)));
	return 0;
}

SEC("perf_event")
int on_floor_clock(struct bpf_perf_event_data *context)
{
	struct bpf_pidns_info ids;

	if (bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)) ||
	    ids.tgid != target_pid)
		return 0;

	__u64 stack_pointer = context->regs.rsp;
	bpf_loop(read_count, read_word, &stack_pointer, 0);
	__sync_fetch_and_add(&sample_count, 1);
	return 0;
}
