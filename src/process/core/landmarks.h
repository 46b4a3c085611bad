#pragma once

/* The kernel knows where a process's stacks, arguments and environment are, but writes none of that
 * into a core. These functions find them in its memory. */

#include "process/core/core_file.h"

/* Fills the arguments and the environment as far as they can be found. Gives the top of the main
 * stack, below those; or 0. */
uint64_t core_find_start(const struct core_file *core, struct process_remains *remains);

/* Sets the signal stack, if the thread with that stack pointer is in a handler on one. */
void core_find_signal_stack(const struct core_file *core, uint64_t sp,
			    struct stack_landmarks *landmarks);
