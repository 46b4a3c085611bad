/* Each of these uses one thing that a kernel may lack, so it loads only where that is there. They
 * name none of the kernel's types, or its BTF would have to be parsed for them. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

__u64 word;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} growing SEC(".maps");

/* This one is also run, which the kernel learnt after all else that is needed. */
SEC("?raw_tp")
int basics(void *context)
{
	return 0;
}

SEC("?raw_tp")
int task_pointers(void *context)
{
	return !bpf_get_current_task_btf();
}

__noinline int take_pointer(const __u64 *pointer)
{
	return pointer && *pointer;
}

SEC("?raw_tp")
int pointer_args(void *context)
{
	return take_pointer(&word);
}

SEC("?raw_tp")
int formatting(void *context)
{
	static const char format[] = "";

	return bpf_snprintf(NULL, 0, format, NULL, 0) < 0;
}

SEC("?raw_tp")
int task_registers(void *context)
{
	return !bpf_task_pt_regs(bpf_get_current_task_btf());
}

/* Links to perf events came with it, to carry the cookie. */
SEC("?perf_event")
int cookies(void *context)
{
	return !bpf_get_attach_cookie(context);
}

static long end_loop(__u32 index, void *context)
{
	return 1;
}

SEC("?raw_tp")
int loops(void *context)
{
	return bpf_loop(1, end_loop, NULL, 0) < 0;
}

SEC("?raw_tp")
int dynptrs(void *context)
{
	struct bpf_dynptr pointer;

	bpf_dynptr_from_mem(&word, sizeof(word), 0, &pointer);
	return !bpf_dynptr_data(&pointer, 0, sizeof(word));
}

/* Old kernels refuse this kind of program such a map. For other kinds they log a warning. */
SEC("?perf_event")
int growing_maps(void *context)
{
	__u32 key = 0;

	return !bpf_map_lookup_elem(&growing, &key);
}
