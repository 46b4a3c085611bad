#pragma once

/* Blame is what a report of waiting says about a stack: which line waits, and in what call. */

#include "format/folded/distinct_stacks.h"

#define MAX_CALL_TEXT 512

struct blamed_line {
	uint32_t frame;  /* the number of its spelling */
	uint32_t is_own; /* the program's code, not a library's */
};

/* The innermost line of the program's own code, else of an installed package, else of the standard
 * library. Without Python frames it is a native function, the executable's if possible. That is
 * the program's own unless the executable is an interpreter. */
struct blamed_line blame_line(const struct distinct_stacks *distinct,
			      const struct distinct_stack *stack);

/* What the stack does beyond that line, innermost first: the system call, the native function
 * behind it, and the Python function behind that. Empty if there is nothing to add. */
void blame_call(const struct distinct_stacks *distinct, const struct distinct_stack *stack,
		uint32_t line, bool is_waiting, char text[MAX_CALL_TEXT]);
