#pragma once

/* Reading a runtime's counters. User space shares this header; the includer defines read_target().
 */

#include "bpf/arch/threads.h"

static inline __attribute__((always_inline)) void
read_runtime_counts(void *target, const __u64 *counters, struct runtime_counts *counts)
{
	counts->are_known = counters[0] != 0;
	for (int i = 0; i < RUNTIME_COUNTERS && counts->are_known; i++)
		counts->are_known =
			read_target(target, &counts->values[i], sizeof(__u32), counters[i]);
}
