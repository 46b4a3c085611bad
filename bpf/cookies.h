#pragma once

/* A cookie is a number that user space gives a program along with one perf event. Where the kernel
 * has none, src/capture/perf_program.c puts it into the event itself, and it is read from there. */

#include "bpf/kernel.h"

static __always_inline __u64 timer_cookie(void *context)
{
	if (!IS_PLAIN_BUILD || settings.has_cookies)
		return bpf_get_attach_cookie(context);

	/* What the program sees as its context is the verifier's rendering of this. */
	struct bpf_perf_event_data_kern *data = context;
	return BPF_CORE_READ(data, event, attr.config1);
}

/* The number of slashes, less one, with which the path of the probed file begins. While a probe is
 * handled, the thread's `vaddr` leads to the kernel's description of it. */
static __always_inline __u64 probe_cookie(void *context)
{
	if (!IS_PLAIN_BUILD || settings.has_cookies)
		return bpf_get_attach_cookie(context);
	/* Such a kernel has no probes, which user space says when it tries to plant one. */
	if (!bpf_core_type_exists(struct uprobe_dispatch_data))
		return MAX_EVENT_RULES;

	struct uprobe_dispatch_data *handled = (void *)BPF_CORE_READ(current_task(), utask, vaddr);
	const char *path = BPF_CORE_READ(handled, tu, filename);
	__u64 slashes = 0;
	char start[MAX_EVENT_RULES + 1] = {};

	bpf_probe_read_kernel_str(start, sizeof(start), path);
#pragma unroll
	while (slashes < MAX_EVENT_RULES && start[slashes] == '/')
		slashes++;
	return slashes - 1;
}
