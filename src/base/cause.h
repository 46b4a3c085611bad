#pragma once

/* Every reason for which a stack is not whole: its name, and the marker frame that shows it.
 * docs/limits.md explains them to users. */
#define CAUSES(X)                                              \
	X(STACK_LIMIT, "[truncated: stack bytes]")             \
	X(STACK_UNREADABLE, "[truncated: stack unreadable]")   \
	X(STACK_DROPPED, "[truncated: overload]")              \
	X(OTHER_STACK, "[truncated: other stack]")             \
	X(NO_UNWIND_INFO, "[truncated: no unwind info]")       \
	X(BAD_FRAME, "[truncated: bad frame]")                 \
	X(UNMAPPED_CODE, "[truncated: unmapped code]")         \
	X(FRAME_POINTERS, "[truncated: frame pointers]")       \
	X(NATIVE_DEPTH, "[truncated: native depth]")           \
	X(KERNEL_DEPTH, "[truncated: kernel depth]")           \
	X(PYTHON_DEPTH, "[truncated: python depth]")           \
	X(PYTHON_UNREADABLE, "[truncated: python unreadable]") \
	X(PYTHON_MISSING, "[truncated: python missing]")       \
	X(PYTHON_ORDER, "[truncated: order unknown]")          \
	X(EXEC, "[truncated: exec]")                           \
	X(EXIT, "[truncated: exit]")                           \
	X(COMPAT, "[truncated: 32-bit]")                       \
	X(MOVING, "[truncated: moving]")                       \
	X(BLOCKED, "[truncated: memory blocked]")              \
	X(TOO_MANY, "[truncated: too many stacks]")            \
	X(LOST, "[lost]")

enum cause {
	CAUSE_NONE,
#define X(name, marker) CAUSE_##name,
	CAUSES(X)
#undef X
	CAUSE_COUNT
};

/* The name of the marker frame. Not for CAUSE_NONE. */
const char *cause_marker(enum cause cause);
