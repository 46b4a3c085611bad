#pragma once

/* An inquiry is one attempt at a look-up. These are its state, and the steps that all tiers of code
 * share. */

#include "base/cursor.h"
#include "runtime/v8/build.h"
#include "runtime/v8/checked_reads.h"
#include "runtime/v8/place.h"

#define V8_FIRST_FIELD 8
#define V8_ARRAY_START 16

struct v8_inquiry {
	struct v8_heap *heap;
	struct checked_reads *reads;
	const struct memory *memory;
	const struct v8_code_layout *layout;
	const struct v8_place *place;
	bool has_names;
	bool calls_helper; /* the call cannot lead to JavaScript, so it has no exit */
	struct v8_answer *answer;
	v8_bytes table;
	v8_bytes other;
};

static inline struct cursor v8_bytes_cursor(const v8_bytes *bytes)
{
	return cursor_over(bytes->items, bytes->count);
}

bool v8_read_table(struct v8_inquiry *inquiry, uint64_t owner, int32_t field);

bool v8_add_call(struct v8_inquiry *inquiry, uint64_t shared, bool wants_names, int32_t position);

/* The function may have moved since the sample. `*shared` becomes where it is now. */
bool v8_is_sampled_function(struct v8_inquiry *inquiry, uint64_t *shared);

bool v8_add_sampled_function(struct v8_inquiry *inquiry, uint64_t shared, int32_t position);

/* Baseline code, and a trampoline of the function's own, can stand before its bytecode. */
uint64_t v8_bytecode_behind(struct v8_inquiry *inquiry, uint64_t data);

/* 0 once it has been flushed. It comes out the same when it is compiled again. */
uint64_t v8_bytecode_of(struct v8_inquiry *inquiry, uint64_t shared);

/* -1 if there is none: a function from a snapshot may never have got its table. */
int32_t v8_position_in_bytecode(struct v8_inquiry *inquiry, uint64_t bytecode, int64_t offset);
