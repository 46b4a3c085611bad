#pragma once

/* Finds the calls, inlined ones included, at a place in the code of Maglev or TurboFan. */

#include "runtime/v8/inquiry.h"

/* Counted from the kind of baseline code. */
enum v8_tier {
	V8_BASELINE,
	V8_MAGLEV,
	V8_TURBOFAN,
};

struct v8_code {
	uint64_t object;
	uint64_t start; /* of its instructions */
	uint32_t size;
	enum v8_tier tier;
};

bool v8_look_up_optimised(struct v8_inquiry *inquiry, const struct v8_code *code);
