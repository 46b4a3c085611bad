#pragma once

/* A look-up finds the calls that a place in V8's code stands for. It reads the heap some time after
 * the sample, so it holds what it finds against what the walker saw then. It belongs in a job. */

#include "runtime/v8/build.h"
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
	V8_NOT_JAVASCRIPT,
};

struct v8_answer {
	enum v8_outcome outcome;
	bool is_of_function; /* the last call is of the place's function */
	size_t count;
	struct v8_found_call calls[V8_MAX_INLINED_CALLS]; /* innermost first */
};

/* Fills a zeroed answer. The names of the place's own function are left out if it `has_names`. */
void v8_look_up(struct v8_heap *heap, const struct memory *memory,
		const struct v8_code_layout *layout, const struct v8_place *place, bool has_names,
		struct v8_answer *answer);

void v8_answer_clear(struct v8_answer *answer);
