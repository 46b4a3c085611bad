#pragma once

/* The causes for which a stack is not whole. docs/limits.md explains them to users. */

#include <stdint.h>

/* Each has its name, the layers that lack frames because of it, and the name of its marker. */
#define CAUSES(X)                                                                  \
	X(STACK_LIMIT, LAYER_NATIVE, "[truncated: stack bytes]")                   \
	X(STACK_UNREADABLE, LAYER_NATIVE, "[truncated: stack unreadable]")         \
	X(STACK_DROPPED, LAYER_NATIVE, "[truncated: overload]")                    \
	X(OTHER_STACK, LAYER_NATIVE, "[truncated: other stack]")                   \
	X(NO_UNWIND_INFO, LAYER_NATIVE, "[truncated: no unwind info]")             \
	X(BAD_FRAME, LAYER_NATIVE, "[truncated: bad frame]")                       \
	X(UNMAPPED_CODE, LAYER_NATIVE, "[truncated: unmapped code]")               \
	X(MAPPINGS_LOST, LAYER_NATIVE, "[truncated: mappings lost]")               \
	X(FILE_UNREADABLE, LAYER_NATIVE, "[truncated: file unreadable]")           \
	X(FILE_STALLED, LAYER_NATIVE, "[truncated: file stalled]")                 \
	X(FRAME_POINTERS, LAYER_NATIVE, "[truncated: frame pointers]")             \
	X(NATIVE_DEPTH, LAYER_NATIVE, "[truncated: native depth]")                 \
	X(KERNEL_DEPTH, LAYER_NATIVE, "[truncated: kernel depth]")                 \
	X(PYTHON_DEPTH, LAYER_BOTH, "[truncated: python depth]")                   \
	X(PYTHON_UNREADABLE, LAYER_MANAGED, "[truncated: python unreadable]")      \
	X(PYTHON_MISSING, LAYER_MANAGED, "[truncated: python missing]")            \
	X(PYTHON_ORDER, LAYER_NATIVE, "[truncated: order unknown]")                \
	X(JAVA_UNREADABLE, LAYER_BOTH, "[truncated: java unreadable]")             \
	X(VIRTUAL_THREAD, LAYER_BOTH, "[truncated: virtual thread]")               \
	X(JAVASCRIPT_UNREADABLE, LAYER_BOTH, "[truncated: javascript unreadable]") \
	X(EXEC, LAYER_NATIVE, "[truncated: exec]")                                 \
	X(EXIT, LAYER_NATIVE, "[truncated: exit]")                                 \
	X(COMPAT, LAYER_NATIVE, "[truncated: 32-bit]")                             \
	X(MOVING, LAYER_BOTH, "[truncated: moving]")                               \
	X(BLOCKED, LAYER_BOTH, "[truncated: memory blocked]")                      \
	X(TOO_MANY, LAYER_BOTH, "[truncated: too many stacks]")                    \
	X(NOT_OBSERVED, LAYER_BOTH, "[not observed]")                              \
	X(LOST, LAYER_BOTH, "[lost]")

enum cause {
	CAUSE_NONE,
#define X(name, layers, marker) CAUSE_##name,
	CAUSES(X)
#undef X
	CAUSE_COUNT
};

/* A set of causes, one bit for each. */
typedef uint32_t cause_set;
