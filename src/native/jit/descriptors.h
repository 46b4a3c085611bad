#pragma once

/* This module finds where a process has its lists of registered code. Each library that holds a
 * compiler has one of its own, and seldom exports it. */

#include "native/module.h"

#define MAX_JIT_DESCRIPTORS 16

struct jit_descriptors {
	uint64_t addresses[MAX_JIT_DESCRIPTORS];
	size_t count;
};

/* Each file is searched once, on first need. Those that there is no time for are left for the next
 * call. */
struct jit_descriptors jit_descriptors_find(struct modules *modules, const struct process *process);
