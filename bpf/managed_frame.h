#pragma once

/* A frame of code that a runtime executes, as a walker finds it and before it is named. */

#include <linux/types.h>

/* What put a frame on the runtime's stack. */
enum frame_origin {
	ORIGIN_EVALUATOR,
	/* It is suspended, and the thrower has linked it in while an exception passes through. */
	ORIGIN_THROWER,
	/* Machine code that was compiled from the function. The frame has a line but no bytecode.
	 */
	ORIGIN_COMPILED,
};

struct managed_frame {
	__u64 code_id; /* 0 if the code could not be read */
	/* Set on the outermost frame of each call of the evaluator: an address in that call's C
	 * stack frame, or any other nonzero value if the runtime keeps none there. */
	__u64 anchor;
	/* Bytes into the bytecode, negative before the first instruction; if compiled, the line. */
	__s32 position;
	__u32 origin;
};
