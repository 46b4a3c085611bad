#pragma once

/* A frame of code that a runtime executes, as a walker finds it and before it is named. */

#include <linux/types.h>

struct managed_frame {
	__u64 code_id; /* 0 if the code could not be read */
	/* Set on the outermost frame of each call of the evaluator: an address in that call's C
	 * stack frame, or any other nonzero value if the runtime keeps none there. */
	__u64 anchor;
	__s32 position; /* bytes into the bytecode; negative before the first instruction */
	__u32 unused;
};
