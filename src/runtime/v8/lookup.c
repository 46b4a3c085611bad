#include "runtime/v8/lookup.h"

#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

#define FIRST_FIELD 8
#define BYTE_ARRAY_START 16
#define CODE_STREAM 32
#define CODE_KIND_MASK 15
#define MAX_SAFEPOINT_BYTES (1 << 20)
#define MAX_CODE_BYTES (4 << 20)
#define PAGE_WORDS (PAGE_BYTES / V8_WORD_BYTES)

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

/* Counted from the kind of baseline code. */
enum tier {
	TIER_BASELINE,
	TIER_MAGLEV,
	TIER_TURBOFAN,
};

/* One call that an optimising compiler has inlined. */
struct inlining {
	uint64_t call_position;
	int32_t literal; /* of the function that is called; -1 for the outermost */
	int32_t padding;
};

struct lookup {
	struct v8_heap *heap;
	const struct memory *memory;
	const struct v8_code_layout *layout;
	const struct v8_place *place;
	bool has_names;
	bool calls_helper; /* the call cannot lead to JavaScript, so it has no exit */
	struct v8_answer *answer;
	v8_bytes table;
	v8_bytes other;
};

static struct cursor cursor_of(const v8_bytes *bytes)
{
	return cursor_over(bytes->items, bytes->count);
}

static bool read_table(struct lookup *lookup, uint64_t owner, int32_t field)
{
	return v8_heap_bytes(lookup->heap, v8_heap_field(lookup->heap, owner, field),
			     BYTE_ARRAY_START, &lookup->table);
}

static bool add_call(struct lookup *lookup, uint64_t shared, bool wants_names, int32_t position)
{
	struct v8_answer *answer = lookup->answer;
	struct v8_found_call *call = &answer->calls[answer->count];

	if (answer->count == V8_MAX_INLINED_CALLS ||
	    !v8_heap_function(lookup->heap, shared, wants_names, &call->function))
		return false;
	call->position = position;
	answer->count++;
	return true;
}

/* The function may have moved since the sample. `*shared` becomes where it is now. */
static bool is_sampled_function(struct lookup *lookup, uint64_t *shared)
{
	struct v8_identity identity;

	if (!v8_heap_identify(lookup->heap, *shared, &identity))
		return false;
	*shared = identity.shared;
	return v8_function_id(lookup->place->shared, identity.serial) == lookup->place->function_id;
}

static bool add_sampled_function(struct lookup *lookup, uint64_t shared, int32_t position)
{
	lookup->answer->is_of_function = true;
	return add_call(lookup, shared, !lookup->has_names, position) &&
	       is_sampled_function(lookup, &shared);
}

/* Baseline code, and a trampoline of the function's own, can stand before its bytecode. */
static uint64_t bytecode_behind(struct lookup *lookup, uint64_t data)
{
	const struct v8_code_layout *layout = lookup->layout;
	int type = v8_heap_type(lookup->heap, &data);

	if (type == layout->code_type) {
		data = v8_heap_field(lookup->heap, data, layout->code_data);
		type = v8_heap_type(lookup->heap, &data);
	}
	if (type == layout->interpreter_data_type) {
		data = v8_heap_field(lookup->heap, data, FIRST_FIELD);
		type = v8_heap_type(lookup->heap, &data);
	}
	return type == layout->bytecode_type ? data : 0;
}

/* 0 once it has been flushed. It comes out the same when it is compiled again. */
static uint64_t bytecode_of(struct lookup *lookup, uint64_t shared)
{
	return bytecode_behind(lookup,
			       v8_heap_field(lookup->heap, shared, lookup->layout->shared_data));
}

/* -1 if there is none: a function from a snapshot may never have got its table. */
static int32_t position_in_bytecode(struct lookup *lookup, uint64_t bytecode, int64_t offset)
{
	struct v8_position position;

	return offset < v8_small_integer(v8_heap_field(lookup->heap, bytecode, FIRST_FIELD)) &&
			       read_table(lookup, bytecode, lookup->layout->bytecode_positions) &&
			       v8_position_find(lookup->layout, cursor_of(&lookup->table), offset,
						&position)
		       ? position.offset
		       : -1;
}

static bool look_up_interpreted(struct lookup *lookup)
{
	uint64_t shared = lookup->place->shared;
	uint64_t bytecode = is_sampled_function(lookup, &shared) ? bytecode_of(lookup, shared) : 0;

	return bytecode &&
	       add_sampled_function(
		       lookup, shared,
		       position_in_bytecode(lookup, bytecode, lookup->place->bytecode_offset));
}

static bool look_up_baseline(struct lookup *lookup, uint64_t code, uint64_t offset)
{
	const struct v8_code_layout *layout = lookup->layout;
	uint64_t shared = lookup->place->shared;
	uint64_t bytecode = bytecode_behind(lookup, code);
	int64_t bytecode_offset;

	if (!bytecode || !is_sampled_function(lookup, &shared) ||
	    bytecode_of(lookup, shared) != bytecode ||
	    !read_table(lookup, code, layout->code_positions) ||
	    !v8_heap_bytes(lookup->heap, bytecode, (uint32_t)layout->bytecode_start,
			   &lookup->other))
		return false;

	bool is_mapped = v8_baseline_bytecode(layout, cursor_of(&lookup->table),
					      cursor_of(&lookup->other), offset, &bytecode_offset);
	return add_sampled_function(
		lookup, shared,
		is_mapped ? position_in_bytecode(lookup, bytecode, bytecode_offset) : -1);
}

/* Adds the calls that are inlined at a position, which becomes that of the outermost call. */
static bool add_inlined_calls(struct lookup *lookup, uint64_t data, uint64_t outermost,
			      struct v8_position *position)
{
	struct v8_heap *heap = lookup->heap;
	uint64_t literals = v8_heap_element(heap, data, lookup->layout->literals_index);

	if (!v8_heap_bytes(heap, v8_heap_element(heap, data, lookup->layout->inlinings_index),
			   BYTE_ARRAY_START, &lookup->other))
		return false;
	while (position->inlining >= 0) {
		struct inlining inlining;

		if ((size_t)position->inlining >= lookup->other.count / sizeof(inlining))
			return false;
		memcpy(&inlining, lookup->other.items + position->inlining * sizeof(inlining),
		       sizeof(inlining));

		uint64_t shared = inlining.literal == -1
					  ? outermost
					  : v8_heap_element(heap, literals, inlining.literal);
		if (!add_call(lookup, shared, true, position->offset))
			return false;
		*position = v8_position_unpack(inlining.call_position);
	}
	return true;
}

static int64_t small_element(struct lookup *lookup, uint64_t array, int64_t index)
{
	return v8_small_integer(v8_heap_element(lookup->heap, array, index));
}

/* Optimised code ends in exits to the deoptimiser, which have no positions. A frame whose code is
 * given up while it waits is made to return to one. TurboFan notes the call that this replaces.
 * Gives the offset whose position applies, or -1. */
static int64_t offset_before_exits(struct lookup *lookup, uint64_t data, int64_t offset)
{
	int64_t base = lookup->layout->inlinings_index;
	int64_t first_exit = small_element(lookup, data, base + FIRST_EXIT);
	int64_t past = offset + lookup->place->is_return - first_exit;

	if (first_exit <= 0 || past < 0)
		return offset;
	if (!lookup->place->is_return || past % EXIT_BYTES ||
	    past / EXIT_BYTES < small_element(lookup, data, base + EAGER_EXIT_COUNT))
		return -1;

	int64_t returns_to = small_element(
		lookup, data, base + FIRST_EXIT_PC + past / EXIT_BYTES * EXIT_ELEMENTS);
	return returns_to > 0 && returns_to < first_exit ? returns_to - 1 : -1;
}

/* Optimised code, as far as it has been looked at. */
struct optimised {
	uint64_t data;
	uint64_t shared;
	int32_t position; /* in the outermost function */
};

static bool follow_positions(struct lookup *lookup, uint64_t code, uint64_t offset,
			     struct optimised *found)
{
	int64_t placed = offset_before_exits(lookup, found->data, (int64_t)offset);
	struct v8_position position = { -1, -1 };

	if (!read_table(lookup, code, lookup->layout->code_positions) ||
	    (placed >= 0 &&
	     !v8_position_find(lookup->layout, cursor_of(&lookup->table), placed, &position)))
		return false;
	/* Nothing tells which inlined call made this one. */
	if ((placed < 0 || !lookup->table.count) && lookup->place->is_return &&
	    !lookup->calls_helper && small_element(lookup, found->data, INLINED_COUNT_INDEX))
		return false;
	if (position.inlining >= 0 &&
	    !add_inlined_calls(lookup, found->data, found->shared, &position))
		return false;
	found->position = position.offset;
	return true;
}

/* Maglev's safepoints follow its instructions. Gives what v8_safepoints_find_exit() does. */
static int64_t find_exit(struct lookup *lookup, uint64_t end, uint64_t offset)
{
	uint8_t head[V8_SAFEPOINTS_HEAD_BYTES];

	if (!memory_read(lookup->memory, end, head, sizeof(head)))
		return -1;

	size_t size = v8_safepoints_size(cursor_over(head, sizeof(head)));
	if (size > MAX_SAFEPOINT_BYTES || !vector_reserve(&lookup->table, size) ||
	    !memory_read(lookup->memory, end, lookup->table.items, size))
		return -1;
	lookup->table.count = size;

	int64_t number = v8_safepoints_find_exit(cursor_of(&lookup->table), offset);
	lookup->calls_helper = number < 0;
	return number;
}

static bool follow_translation(struct lookup *lookup, int64_t exit_number, struct optimised *found)
{
	const struct v8_code_layout *layout = lookup->layout;
	struct v8_translated_frame frames[V8_MAX_INLINED_CALLS];
	uint64_t literals = v8_heap_element(lookup->heap, found->data, layout->literals_index);
	int64_t start = small_element(lookup, found->data,
				      layout->inlinings_index + FIRST_EXIT_TRANSLATION +
					      exit_number * EXIT_ELEMENTS);

	if (!v8_heap_bytes(lookup->heap,
			   v8_heap_element(lookup->heap, found->data, TRANSLATIONS_INDEX),
			   BYTE_ARRAY_START, &lookup->table))
		return false;

	size_t count = v8_translation_frames(layout, cursor_of(&lookup->table), (uint64_t)start,
					     frames, ARRAY_SIZE(frames));
	while (count--) {
		uint64_t shared = v8_heap_element(lookup->heap, literals, frames[count].literal);

		found->position = position_in_bytecode(lookup, bytecode_of(lookup, shared),
						       frames[count].bytecode_offset);
		if (!count)
			return shared == found->shared;
		if (!add_call(lookup, shared, true, found->position))
			return false;
	}
	return false;
}

/* `exit_number` is -1 unless the code is Maglev's and the call has one. */
static bool look_up_optimised(struct lookup *lookup, uint64_t code, uint64_t offset,
			      int64_t exit_number)
{
	const struct v8_code_layout *layout = lookup->layout;
	struct optimised found = { .data = v8_heap_field(lookup->heap, code, layout->code_data) };

	found.shared = v8_heap_element(lookup->heap, found.data, layout->shared_index);
	if (layout->wraps_shared)
		found.shared = v8_heap_field(lookup->heap, found.shared, FIRST_FIELD);

	/* Code that has no frame names its own function, if it is known to be the same code. */
	bool is_sampled = is_sampled_function(lookup, &found.shared);
	if (!is_sampled && (lookup->place->framing == V8_IN_FRAME || !lookup->place->code_digest))
		return false;
	if (exit_number >= 0 ? !follow_translation(lookup, exit_number, &found)
			     : !follow_positions(lookup, code, offset, &found))
		return false;
	return is_sampled ? add_sampled_function(lookup, found.shared, found.position)
			  : add_call(lookup, found.shared, true, found.position);
}

static bool is_code_of_stream(struct lookup *lookup, uint64_t *code, uint64_t header)
{
	return v8_heap_field(lookup->heap, *code, CODE_STREAM) == header + 1 &&
	       v8_heap_type(lookup->heap, code) == lookup->layout->code_type;
}

/* The code that a closure has now need not be what its frame runs, so the Code object is found from
 * the header before the machine code. The two point to each other. 0 if there is none. */
static uint64_t find_code(struct lookup *lookup, uint64_t pc, uint64_t *start)
{
	const struct v8_code_layout *layout = lookup->layout;
	uint64_t words[PAGE_WORDS];

	for (uint64_t page = pc - pc % PAGE_BYTES;
	     pc - page < MAX_CODE_BYTES && memory_read(lookup->memory, page, words, sizeof(words));
	     page -= PAGE_BYTES) {
		/* A header is aligned to two words at least, so its first two share a page. */
		for (size_t i = PAGE_WORDS; i; i -= 2) {
			uint64_t header = page + (i - 2) * V8_WORD_BYTES;
			uint64_t map = words[i - 2];
			uint64_t code = words[i - 1];

			*start = header + (uint64_t)layout->stream_start;
			if (*start <= pc && v8_is_object(map) && v8_is_object(code) &&
			    !((map | code) >> 48) && is_code_of_stream(lookup, &code, header))
				return code;
		}
	}
	return 0;
}

static bool is_same_code(struct lookup *lookup)
{
	uint64_t digest = v8_heap_code_digest(lookup->heap, lookup->place->pc);

	return digest && (!lookup->place->code_digest || digest == lookup->place->code_digest);
}

/* Whether TurboFan's code has a call that returns to `offset`, and an exit for it. */
static bool has_call_with_exit(struct lookup *lookup, uint64_t code, uint64_t offset)
{
	uint64_t data = v8_heap_field(lookup->heap, code, lookup->layout->code_data);
	size_t count = (uint32_t)v8_small_integer(v8_heap_field(lookup->heap, data, FIRST_FIELD));
	AUTO_FREE uint64_t *elements =
		count < MAX_SAFEPOINT_BYTES ? calloc(count + 1, sizeof(*elements)) : NULL;

	if (!elements || !memory_read(lookup->memory, data - 1 + BYTE_ARRAY_START, elements,
				      count * sizeof(*elements)))
		return false;
	for (size_t i = (size_t)lookup->layout->inlinings_index + FIRST_EXIT_PC; i < count;
	     i += EXIT_ELEMENTS) {
		if (elements[i] == offset << 32)
			return true;
	}
	return false;
}

static enum v8_outcome look_up_compiled(struct lookup *lookup)
{
	const struct v8_code_layout *layout = lookup->layout;
	const struct v8_place *place = lookup->place;
	uint64_t pc = place->pc - place->is_return;
	uint64_t start = 0;
	uint64_t code = find_code(lookup, pc, &start);
	uint32_t size = (uint32_t)v8_heap_field(lookup->heap, code, layout->code_size);
	int tier = (int)(v8_heap_field(lookup->heap, code, layout->code_flags) & CODE_KIND_MASK) -
		   layout->baseline_kind;
	int last_tier = place->framing == V8_BEFORE_BASELINE_FRAME ? TIER_BASELINE : TIER_TURBOFAN;

	if (pc - start >= size || tier < TIER_BASELINE || tier > last_tier)
		return is_same_code(lookup) ? V8_NOT_JAVASCRIPT : V8_CHANGED;

	int64_t exit_number = tier == TIER_MAGLEV && place->is_return && layout->operation_count
				      ? find_exit(lookup, start + size, place->pc - start)
				      : -1;
	bool is_found = tier == TIER_BASELINE
				? look_up_baseline(lookup, code, pc - start)
				: look_up_optimised(lookup, code, pc - start, exit_number);
	if (!is_found)
		return V8_CHANGED;
	/* The collector patches the addresses in code, and from 14 the deoptimiser wipes it. Code
	 * of the same function, with a call that returns to the very byte, is then taken for the
	 * same. */
	return is_same_code(lookup) || exit_number >= 0 ||
			       (tier == TIER_TURBOFAN && place->is_return &&
				has_call_with_exit(lookup, code, place->pc - start))
		       ? V8_FOUND
		       : V8_CHANGED;
}

void v8_look_up(struct v8_heap *heap, const struct memory *memory,
		const struct v8_code_layout *layout, const struct v8_place *place, bool has_names,
		struct v8_answer *answer)
{
	struct lookup lookup = { .heap = heap,
				 .memory = memory,
				 .layout = layout,
				 .place = place,
				 .has_names = has_names,
				 .answer = answer };

	if (place->pc)
		answer->outcome = look_up_compiled(&lookup);
	else
		answer->outcome = look_up_interpreted(&lookup) ? V8_FOUND : V8_CHANGED;
	if (answer->outcome != V8_FOUND)
		v8_answer_clear(answer);
	vector_free(&lookup.table);
	vector_free(&lookup.other);
}

void v8_answer_clear(struct v8_answer *answer)
{
	for (; answer->count; answer->count--) {
		free(answer->calls[answer->count - 1].function.name);
		free(answer->calls[answer->count - 1].function.file);
	}
}
