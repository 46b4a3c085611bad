#include "runtime/v8/optimised.h"

#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

#define MAX_SAFEPOINT_BYTES (1 << 20)
#define PROLOGUE_BYTES 48

/* In deoptimisation data. */
#define TRANSLATIONS_INDEX 0
#define INLINED_COUNT_INDEX 1
/* Likewise, counted from the inlinings. */
#define FIRST_EXIT 1
#define EAGER_EXIT_COUNT 2
#define FIRST_EXIT_TRANSLATION 5
#define FIRST_EXIT_PC 6
#define EXIT_ELEMENTS 3
#define EXIT_BYTES 4

/* One call that an optimising compiler has inlined. */
struct inlining {
	uint64_t call_position;
	int32_t literal; /* of the function that is called; -1 for the outermost */
	int32_t padding;
};

/* Adds the calls that are inlined at a position, which becomes that of the outermost call. */
static bool add_inlined_calls(struct v8_inquiry *inquiry, uint64_t data, uint64_t outermost,
			      struct v8_position *position)
{
	struct v8_heap *heap = inquiry->heap;
	uint64_t literals = v8_heap_element(heap, data, inquiry->layout->literals_index);

	if (!v8_heap_bytes(heap, v8_heap_element(heap, data, inquiry->layout->inlinings_index),
			   V8_ARRAY_START, &inquiry->other))
		return false;
	while (position->inlining >= 0) {
		struct inlining inlining;

		if ((size_t)position->inlining >= inquiry->other.count / sizeof(inlining))
			return false;
		memcpy(&inlining, inquiry->other.items + position->inlining * sizeof(inlining),
		       sizeof(inlining));

		uint64_t shared = inlining.literal == -1
					  ? outermost
					  : v8_heap_element(heap, literals, inlining.literal);
		if (!v8_add_call(inquiry, shared, true, position->offset))
			return false;
		*position = v8_position_unpack(inlining.call_position);
	}
	return true;
}

static int64_t small_element(struct v8_inquiry *inquiry, uint64_t array, int64_t index)
{
	uint64_t element = v8_heap_element(inquiry->heap, array, index);

	inquiry->reads->has_failed |= (uint32_t)element != 0;
	return v8_small_integer(element);
}

/* Optimised code ends in exits to the deoptimiser, which have no positions. A frame whose code is
 * given up while it waits is made to return to one. TurboFan notes the call that this replaces.
 * Gives the offset whose position applies, or -1. */
static int64_t offset_before_exits(struct v8_inquiry *inquiry, uint64_t data, int64_t offset)
{
	int64_t base = inquiry->layout->inlinings_index;
	int64_t first_exit = small_element(inquiry, data, base + FIRST_EXIT);
	int64_t past = offset + inquiry->place->is_return - first_exit;

	if (first_exit <= 0 || past < 0)
		return offset;
	if (!inquiry->place->is_return || past % EXIT_BYTES ||
	    past / EXIT_BYTES < small_element(inquiry, data, base + EAGER_EXIT_COUNT))
		return -1;

	int64_t returns_to = small_element(
		inquiry, data, base + FIRST_EXIT_PC + past / EXIT_BYTES * EXIT_ELEMENTS);
	return returns_to > 0 && returns_to < first_exit ? returns_to - 1 : -1;
}

/* Optimised code, as far as it has been looked at. */
struct optimised {
	uint64_t data;
	uint64_t shared;
	int32_t position; /* in the outermost function */
};

static bool follow_positions(struct v8_inquiry *inquiry, uint64_t code, uint64_t offset,
			     struct optimised *found)
{
	int64_t placed = offset_before_exits(inquiry, found->data, (int64_t)offset);
	struct v8_position position = { -1, -1 };

	if (!v8_read_table(inquiry, code, inquiry->layout->code_positions) ||
	    (placed >= 0 && !v8_position_find(inquiry->layout, v8_bytes_cursor(&inquiry->table),
					      placed, &position)))
		return false;
	/* Nothing tells which inlined call made this one. */
	if (position.offset < 0 && inquiry->place->is_return && !inquiry->calls_helper &&
	    small_element(inquiry, found->data, INLINED_COUNT_INDEX))
		return false;
	if (position.inlining >= 0 &&
	    !add_inlined_calls(inquiry, found->data, found->shared, &position))
		return false;
	found->position = position.offset;
	return true;
}

/* Maglev's safepoints follow its instructions. Gives what v8_safepoints_find_exit() does. */
static int64_t find_exit(struct v8_inquiry *inquiry, uint64_t end, uint64_t offset)
{
	uint8_t head[V8_SAFEPOINTS_HEAD_BYTES];

	if (!memory_read(inquiry->memory, end, head, sizeof(head)))
		return -1;

	size_t size = v8_safepoints_size(cursor_over(head, sizeof(head)));
	if (size > MAX_SAFEPOINT_BYTES || !vector_reserve(&inquiry->table, size) ||
	    !memory_read(inquiry->memory, end, inquiry->table.items, size))
		return -1;
	inquiry->table.count = size;

	int64_t number = v8_safepoints_find_exit(v8_bytes_cursor(&inquiry->table), offset);
	inquiry->calls_helper = number < 0;
	return number;
}

static bool follow_translation(struct v8_inquiry *inquiry, int64_t exit_number,
			       struct optimised *found)
{
	const struct v8_code_layout *layout = inquiry->layout;
	struct v8_translated_frame frames[V8_MAX_INLINED_CALLS];
	uint64_t literals = v8_heap_element(inquiry->heap, found->data, layout->literals_index);
	int64_t start = small_element(inquiry, found->data,
				      layout->inlinings_index + FIRST_EXIT_TRANSLATION +
					      exit_number * EXIT_ELEMENTS);

	if (!v8_heap_bytes(inquiry->heap,
			   v8_heap_element(inquiry->heap, found->data, TRANSLATIONS_INDEX),
			   V8_ARRAY_START, &inquiry->table))
		return false;

	size_t count = v8_translation_frames(layout, v8_bytes_cursor(&inquiry->table),
					     (uint64_t)start, frames, ARRAY_SIZE(frames));
	while (count--) {
		uint64_t shared = v8_heap_element(inquiry->heap, literals, frames[count].literal);

		found->position = v8_position_in_bytecode(inquiry, v8_bytecode_of(inquiry, shared),
							  frames[count].bytecode_offset);
		if (!count)
			return shared == found->shared;
		if (!v8_add_call(inquiry, shared, true, found->position))
			return false;
	}
	return false;
}

bool v8_look_up_optimised(struct v8_inquiry *inquiry, const struct v8_code *code)
{
	const struct v8_code_layout *layout = inquiry->layout;
	uint64_t offset = inquiry->place->pc - code->start;
	bool is_return = inquiry->place->is_return;
	int64_t exit_number = code->tier == V8_MAGLEV && is_return && layout->operation_count
				      ? find_exit(inquiry, code->start + code->size, offset)
				      : -1;
	struct optimised found = { .data = v8_heap_field(inquiry->heap, code->object,
							 layout->code_data) };

	found.shared = v8_heap_element(inquiry->heap, found.data, layout->shared_index);
	if (layout->wraps_shared)
		found.shared = v8_heap_field(inquiry->heap, found.shared, V8_FIRST_FIELD);

	/* Code that has no frame names its own function, if it is known to be the same code. The
	 * digest cannot show that in a prologue, which all code has alike. */
	bool is_sampled = v8_is_sampled_function(inquiry, &found.shared);
	if (!is_sampled && (inquiry->place->framing == V8_IN_FRAME ||
			    !inquiry->place->code_digest || offset < PROLOGUE_BYTES))
		return false;
	if (exit_number >= 0 ? !follow_translation(inquiry, exit_number, &found)
			     : !follow_positions(inquiry, code->object, offset - is_return, &found))
		return false;
	return is_sampled ? v8_add_sampled_function(inquiry, found.shared, found.position)
			  : v8_add_call(inquiry, found.shared, true, found.position);
}
