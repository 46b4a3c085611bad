/* V8's decoders and the look-up, on a small heap that is laid out as Node 24's, whole and damaged.
 */

#include "unit.h"

#include "runtime/v8/lines.h"
#include "runtime/v8/lookup.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

#define BASE 0x7f0000000000ULL
#define THREAD 5
#define HEAP_WORDS (2 * PAGE_BYTES / 8)
#define SMALL(number) ((uint64_t)(number) << 32)

enum {
	STRING = 8,
	SCRIPT = 167,
	BYTECODE = 186,
	CODE = 187,
	ARRAY = 193,
	SCOPE = 280,
	SHARED = 282
};

static const struct v8_build build = {
	.layout = { .shared_type = SHARED,
		    .script_type = SCRIPT,
		    .scope_type = SCOPE,
		    .function_shared = 32,
		    .shared_name = 24,
		    .shared_script = 40,
		    .shared_number = 60,
		    .scope_flags = 8,
		    .scope_variables = 48,
		    .scope_start = 32,
		    .first_static_kind = 25 },
	.code = { .code_type = CODE,
		  .bytecode_type = BYTECODE,
		  .interpreter_data_type = 188,
		  .baseline_kind = 10,
		  .shared_data = 8,
		  .bytecode_start = 64,
		  .bytecode_positions = 24,
		  .stream_start = 32,
		  .has_streams = true,
		  .code_data = 8,
		  .code_positions = 16,
		  .code_flags = 52,
		  .code_size = 56,
		  .literals_index = 3,
		  .shared_index = 7,
		  .inlinings_index = 8,
		  .wraps_shared = true,
		  .position_flag_bits = 1,
		  .bytecode_count = 3,
		  .bytecode_sizes = { 1, 1, 2, 1, 1, 3, 1, 1, 5 },
		  .operation_count = 7,
		  .operand_counts = { 6, 4, 3, 3, 3, 1, 1 } },
};

static struct {
	uint64_t words[HEAP_WORDS];
	size_t used;
	size_t reads_until_change; /* of the word `changing`; 0 for never */
	uint64_t *changing;
	uint64_t name, script, outer, stack;
	struct v8_place optimised, interpreted;
} heap;

static bool read_heap(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	(void)memory;
	if (address - BASE > sizeof(heap.words) || size > sizeof(heap.words) - (address - BASE))
		return false;
	memcpy(buffer, (const char *)heap.words + (address - BASE), size);
	if (heap.reads_until_change && !--heap.reads_until_change)
		*heap.changing += 1;
	return true;
}

static const struct memory memory = { .read = read_heap };

static uint64_t *word_of(uint64_t object, size_t offset)
{
	return &heap.words[(object - 1 - BASE + offset) / 8];
}

/* An object, after a map of its own. */
static uint64_t put(int type, const void *fields, size_t size)
{
	uint64_t map = BASE + 8 * heap.used + 1;

	heap.words[heap.used + 1] = (uint64_t)type << 32;
	heap.words[heap.used + 2] = map;
	memcpy(&heap.words[heap.used + 3], fields, size);
	heap.used += (4 + (size + 7) / 8) / 2 * 2;
	return map + 16;
}

#define OBJECT(type, ...) \
	put(type, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define BYTES(type, text) put_bytes(type, text, sizeof(text) - 1)

static uint64_t put_bytes(int type, const char *bytes, size_t size)
{
	uint64_t fields[16] = { SMALL(size) };

	memcpy(fields + 1, bytes, size);
	return put(type, fields, 8 + size);
}

static uint64_t put_function(uint64_t name, uint64_t start, uint64_t number, uint64_t data)
{
	uint64_t scope = OBJECT(SCOPE, 0x4171c4, 0, 0, SMALL(start), 0, name, 0, 0);

	return OBJECT(SHARED, data, 0, scope, 0, heap.script, 0, SMALL(number), 0);
}

static uint64_t digest_at(uint64_t pc)
{
	AUTO_FREE struct v8_heap *reader = v8_heap_new(&build.layout, &memory);

	return v8_heap_code_digest(reader, pc);
}

/* outer() has inlined inner() at character 7, and its code is at character 13 from offset 4 on. */
static uint64_t put_optimised_code(uint64_t inner)
{
	uint64_t inlinings = OBJECT(ARRAY, SMALL(16), (7 + 1) << 1, 0);
	uint64_t data = OBJECT(ARRAY, SMALL(12), 0, SMALL(1), 0, OBJECT(ARRAY, SMALL(1), inner), 0,
			       0, 0, OBJECT(ARRAY, heap.outer), inlinings, SMALL(60), 0, 0);
	uint64_t stream = OBJECT(ARRAY, 0, 0, 0, 0x1122334455667702, 0x2233445566778802,
				 0x3344556677889902, 0x445566778899aa02);

	*word_of(stream, 8) = OBJECT(CODE, data, BYTES(ARRAY, "\x0a\xb8\x80\x80\x80\x10"), 0,
				     stream, 0, SMALL(12), 64);
	return stream - 1 + 32;
}

static int build_heap(void **state)
{
	(void)state;
	memset(&heap, 0, sizeof(heap));
	heap.script = OBJECT(SCRIPT, BYTES(STRING, "one\r\ntwo f\nthree"),
			     BYTES(STRING, "file:///a.js"), 0, 0, 0, 0, 0, SMALL(77), 0, 0, 0);
	heap.name = BYTES(STRING, "inner");

	uint64_t bytecode =
		OBJECT(BYTECODE, SMALL(8), 0, BYTES(ARRAY, "\x00\x04\x06\x14"), 0, 0, 0, 0, 0);
	uint64_t inner = put_function(heap.name, 11, 1, 0);
	heap.outer = put_function(BYTES(STRING, "outer"), 0, 0, bytecode);
	*word_of(heap.script, 88) = OBJECT(ARRAY, SMALL(2), heap.outer | 2, inner | 2);

	uint64_t pc = put_optimised_code(inner) + 20;
	heap.interpreted =
		(struct v8_place){ .function_id = v8_function_id(THREAD, heap.outer, SMALL(77) | 1),
				   .shared = heap.outer,
				   .thread = THREAD,
				   .bytecode_offset = 3 };
	heap.optimised = (struct v8_place){
		heap.interpreted.function_id, heap.outer, THREAD, .is_return = true, .pc = pc,
		.code_digest = digest_at(pc)
	};

	uint64_t closure = OBJECT(ARRAY, 0, 0, 0, heap.outer);
	heap.stack = OBJECT(ARRAY, 0, closure, closure, BASE + PAGE_BYTES, pc) - 1;
	return 0;
}

static enum v8_outcome outcome_at(const struct v8_place *place)
{
	struct v8_answer answer = { 0 };

	v8_look_up(&build, &memory, place, false, &answer);
	v8_answer_clear(&answer);
	return answer.outcome;
}

static void finds_inlined_calls(void **state)
{
	struct v8_answer answer = { 0 };

	(void)state;
	v8_look_up(&build, &memory, &heap.optimised, false, &answer);
	assert_int_equal(answer.count, 2);
	assert_string_equal(answer.calls[0].function.name, "inner");
	assert_int_equal(answer.calls[0].position, 13);
	assert_string_equal(answer.calls[1].function.name, "outer");
	assert_string_equal(answer.calls[1].function.file, "/a.js");
	assert_int_equal(answer.calls[1].position, 7);
	v8_answer_clear(&answer);

	v8_look_up(&build, &memory, &heap.interpreted, false, &answer);
	assert_int_equal(answer.count, 1);
	assert_int_equal(answer.calls[0].position, 5);
	v8_answer_clear(&answer);
}

static void refuses_a_successor_at_the_same_address(void **state)
{
	(void)state;
	*word_of(heap.script, 64) = SMALL(78);
	assert_int_equal(outcome_at(&heap.interpreted), V8_CHANGED);
	assert_int_equal(outcome_at(&heap.optimised), V8_CHANGED);
}

static void refuses_other_code_of_the_same_function(void **state)
{
	(void)state;
	*word_of(heap.optimised.pc + 1, 0) ^= 0xff00;
	assert_int_equal(outcome_at(&heap.optimised), V8_CHANGED);
}

static void refuses_the_prologue_of_another_function(void **state)
{
	(void)state;
	heap.optimised.framing = V8_WITHOUT_FRAME;
	heap.optimised.is_return = false;
	assert_int_equal(outcome_at(&heap.optimised), V8_FOUND);
	*word_of(heap.script, 64) = SMALL(78);
	assert_int_equal(outcome_at(&heap.optimised), V8_CHANGED);
}

static void reads_again_what_changed_meanwhile(void **state)
{
	struct v8_answer answer = { 0 };

	(void)state;
	heap.changing = word_of(heap.name, 16);
	heap.reads_until_change = 1;
	v8_look_up(&build, &memory, &heap.optimised, false, &answer);
	assert_string_equal(answer.calls[0].function.name, "jnner");
	v8_answer_clear(&answer);
}

/* Gives the location of character 13. */
static struct v8_location read_lines(void)
{
	AUTO_FREE struct v8_heap *reader = v8_heap_new(&build.layout, &memory);
	struct v8_lines lines = { 0 };
	struct v8_location location = { 0 };

	if (v8_lines_read(reader, &memory, (struct v8_script){ heap.script, SMALL(77) }, &lines))
		location = v8_lines_locate(&lines, 13);
	vector_free(&lines.starts);
	return location;
}

/* Gives the function of the first frame, or 0. */
static uint64_t walk_stack(uint32_t tid)
{
	AUTO_FREE struct v8_heap *reader = v8_heap_new(&build.layout, &memory);
	struct sample_record record = { .tid = tid,
					.extents[0] = { .start = heap.stack, .size = 64 } };
	AUTO_FREE struct v8_frame *frames = v8_heap_walk(reader, &record);

	return record.v8.frame_count > V8_FIRST_FRAME ? frames[V8_FIRST_FRAME].function_id : 0;
}

static void counts_lines_and_finds_frames(void **state)
{
	(void)state;
	assert_int_equal(read_lines().line, 3);
	assert_int_equal(read_lines().column, 3);
	assert_int_equal(walk_stack(THREAD), heap.optimised.function_id);
}

static void tells_apart_workers_with_the_same_pages(void **state)
{
	(void)state;
	assert_int_not_equal(walk_stack(THREAD + 1), 0);
	assert_int_not_equal(walk_stack(THREAD + 1), walk_stack(THREAD));
}

/* Each word in turn becomes a wild number, or points to each object, which also makes cycles. */
static void survives_any_damaged_word(void **state)
{
	static const uint64_t numbers[] = { 0,          1,        UINT64_MAX, SMALL(INT32_MAX),
					    SMALL(-1U), SMALL(33) };
	size_t refused = 0;

	(void)state;
	for (size_t i = 0; i < heap.used; i++) {
		uint64_t original = heap.words[i];

		for (size_t k = 0; original && k < ARRAY_SIZE(numbers) + heap.used / 2; k++) {
			heap.words[i] = k < ARRAY_SIZE(numbers)
						? numbers[k]
						: BASE + 16 * (k - ARRAY_SIZE(numbers)) + 1;
			refused += outcome_at(&heap.optimised) != V8_FOUND;
			outcome_at(&heap.interpreted);
			read_lines();
			walk_stack(THREAD);
		}
		heap.words[i] = original;
	}
	assert_true(refused > 1000);
	assert_int_equal(outcome_at(&heap.optimised), V8_FOUND);
}

#define CURSOR(bytes) cursor_over(bytes, sizeof(bytes))

/* A plain bytecode, one with the prefix for double width, and a plain one. */
static const uint8_t bytecode[] = { 2, 9, 0, 2, 9, 9, 2, 9 };
static const uint8_t code_sizes[] = { 20, 5, 0x80, 1, 7 };
/* Two calls, of which the second returns to 0x30 and has exit 4 at 0x50. */
static const uint8_t safepoints[] = { 0, 0, 0, 0, 2,    0, 0, 0, 0x91, 0, 0,    0,
				      0, 0, 0, 0, 0x20, 0, 0, 0, 0x30, 5, 0x51, 0 };
/* The second translation, at 16, borrows a frame and a value from the first. */
static const uint8_t translations[] = { 4, 0, 4, 4, 1,  20, 0, 0,     0, 5, 9, 1, 6,
					2, 0, 0, 4, 16, 4,  4, 7 + 2, 1, 3, 6, 0, 0 };

static void decodes_tables(void **state)
{
	struct v8_translated_frame frames[2];
	int64_t offset;

	(void)state;
	assert_true(v8_baseline_bytecode(&build.code, CURSOR(code_sizes), CURSOR(bytecode), 19,
					 &offset));
	assert_int_equal(offset, V8_FUNCTION_ENTRY);
	assert_true(v8_baseline_bytecode(&build.code, CURSOR(code_sizes), CURSOR(bytecode), 153,
					 &offset));
	assert_int_equal(offset, 6);
	assert_false(v8_baseline_bytecode(&build.code, CURSOR(code_sizes), CURSOR(bytecode), 160,
					  &offset));

	assert_int_equal(v8_safepoints_size(CURSOR(safepoints)), sizeof(safepoints));
	assert_int_equal(v8_safepoints_find_exit(CURSOR(safepoints), 0x20), -1);
	assert_int_equal(v8_safepoints_find_exit(CURSOR(safepoints), 0x30), 4);
	assert_int_equal(v8_safepoints_find_exit(CURSOR(safepoints), 0x50), 4);

	assert_int_equal(v8_translation_frames(&build.code, CURSOR(translations), 16, frames, 1),
			 0);
	assert_int_equal(v8_translation_frames(&build.code, CURSOR(translations), 16, frames, 2),
			 2);
	assert_int_equal(frames[0].bytecode_offset, 10);
	assert_int_equal(frames[1].bytecode_offset, -1);
	assert_int_equal(frames[1].literal, 3);
}

static void decode_as_everything(struct cursor table)
{
	struct v8_translated_frame frames[2];
	struct v8_position position;
	int64_t offset;

	v8_position_find(&build.code, table, INT32_MAX, &position);
	if (v8_baseline_bytecode(&build.code, table, CURSOR(bytecode), 153, &offset))
		assert_true(offset < (int64_t)sizeof(bytecode));
	v8_baseline_bytecode(&build.code, CURSOR(code_sizes), table, 153, &offset);
	v8_safepoints_size(table);
	v8_safepoints_find_exit(table, 0x30);
	assert_true(v8_translation_frames(&build.code, table, 16, frames, 2) <= 2);
}

static void survives_any_damaged_byte(void **state)
{
	const struct cursor tables[] = { CURSOR(bytecode), CURSOR(code_sizes), CURSOR(safepoints),
					 CURSOR(translations) };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (size_t size = 1; size <= tables[i].size; size++) {
			AUTO_FREE uint8_t *copy = malloc(size);

			for (size_t damage = 0; damage < size * 256; damage++) {
				memcpy(copy, tables[i].bytes, size);
				copy[damage / 256] = (uint8_t)damage;
				decode_as_everything(cursor_over(copy, size));
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(finds_inlined_calls, build_heap),
		cmocka_unit_test_setup(refuses_a_successor_at_the_same_address, build_heap),
		cmocka_unit_test_setup(refuses_other_code_of_the_same_function, build_heap),
		cmocka_unit_test_setup(refuses_the_prologue_of_another_function, build_heap),
		cmocka_unit_test_setup(reads_again_what_changed_meanwhile, build_heap),
		cmocka_unit_test_setup(counts_lines_and_finds_frames, build_heap),
		cmocka_unit_test_setup(tells_apart_workers_with_the_same_pages, build_heap),
		cmocka_unit_test_setup(survives_any_damaged_word, build_heap),
		cmocka_unit_test(decodes_tables),
		cmocka_unit_test(survives_any_damaged_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
