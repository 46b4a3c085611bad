#pragma once

/* A place in V8's code, as a sample met it, and the calls that it is found to stand for. */

#include "runtime/v8/heap.h"

#define V8_MAX_INLINED_CALLS 32

enum v8_framing {
	V8_IN_FRAME,
	/* With these two, the function is only the one that was about to be called. */
	V8_WITHOUT_FRAME,
	V8_BEFORE_BASELINE_FRAME, /* a guess, which other code does not bear out */
};

/* A place in code, with its witnesses. Without the last two it is in bytecode. */
struct v8_place {
	uint64_t function_id;
	uint64_t shared;
	uint64_t thread;
	int32_t bytecode_offset;
	uint16_t is_return;
	uint16_t framing;
	uint64_t pc;
	uint64_t code_digest; /* 0 if the walker took none there */
};

struct v8_found_call {
	struct v8_function function;
	int32_t position; /* in its script; -1 if there is none */
};

enum v8_outcome {
	V8_CHANGED, /* the place could not be read as it was */
	V8_FOUND,
	V8_OTHER_CODE,   /* V8 has it, but not for a function */
	V8_UNOWNED_CODE, /* no object has it: it is WebAssembly, or has been moved or freed */
};

struct v8_answer {
	enum v8_outcome outcome;
	bool is_of_function; /* the last call is of the place's function */
	size_t count;
	struct v8_found_call calls[V8_MAX_INLINED_CALLS]; /* innermost first */
};
