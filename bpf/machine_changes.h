#pragma once

/* These programs note changes to the machine's CPUs and kernel modules, which outdate what user
 * space has set up. A kernel on which a change cannot happen lacks its tracepoint, so the programs
 * are loaded on request. */

#include "bpf/clock.h"

__u64 cpu_changes;
__u64 modules_changed_at;

SEC("?tp_btf/cpuhp_exit")
int on_cpu_change(void *arguments)
{
	ADD_ATOMICALLY(&cpu_changes, 1);
	return 0;
}

/* A load counts too: it can take the place of another module's start-up code. */
SEC("?tp_btf/module_load")
int on_module_load(void *arguments)
{
	modules_changed_at = now_ns();
	return 0;
}

SEC("?tp_btf/module_free")
int on_module_free(void *arguments)
{
	modules_changed_at = now_ns();
	return 0;
}
