/* A function table written by hand. tests/e2e/native/test_go.py covers those of real programs.
 */

#include "unit.h"

#include "native/unwind/go_frames.h"

#define TEXT 0x1000
#define FUNCTION_BYTES 32
#define FLAGS_OFFSET 41

struct sections {
	char names[16];
	uint8_t values[8];
	struct {
		uint32_t index[4];
		uint32_t record[11];
	} functions;
};

/* One function. Its frame is empty for 4 bytes of code, and takes 24 bytes for the other 28. */
static const struct sections intact = {
	.names = "main.work",
	.values = { 0, 2, 4 / INSTRUCTION_ALIGNMENT, 48, 28 / INSTRUCTION_ALIGNMENT, 0 },
	.functions = { .index = { 0, 16, FUNCTION_BYTES }, .record[4] = 1 },
};

/* It has no code. */
static struct image *image;

static int open_image(void **state)
{
	const Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						 ELFDATA2LSB, EV_CURRENT } };

	(void)state;
	assert_ok(image_from_memory(&header, sizeof(header), "program", &image));
	return 0;
}

static int close_image(void **state)
{
	(void)state;
	image_free(image);
	return 0;
}

static struct go_table table_over(const struct sections *sections, uint64_t count)
{
	return (struct go_table){
		.image = image,
		.names = cursor_over(sections->names, sizeof(sections->names)),
		.values = cursor_over(sections->values, sizeof(sections->values)),
		.functions = cursor_over(&sections->functions, sizeof(sections->functions)),
		.count = count,
		.text = TEXT,
		.format = GO_FORMAT_1_20,
	};
}

static void frame_sizes_follow_the_address(void **state)
{
	struct go_table table = table_over(&intact, 1);
	struct unwind_rule rule;

	(void)state;
	assert_false(go_frames_rule_at(&table, TEXT - 1, false, &rule));
	assert_false(go_frames_rule_at(&table, TEXT + FUNCTION_BYTES, false, &rule));
	for (uint64_t i = 0; i < FUNCTION_BYTES; i++) {
		assert_true(go_frames_rule_at(&table, TEXT + i, false, &rule));
		assert_int_equal(rule.kind, RULE_STATED);
		assert_int_equal(rule.cfa.offset, (i < 4 ? 0 : 24) + CALL_PUSH_BYTES);
	}
}

static void a_function_that_changes_stacks_without_a_frame_ends_the_walk(void **state)
{
	struct sections switching = intact;
	struct go_table table = table_over(&switching, 1);
	struct unwind_rule rule;

	(void)state;
	((uint8_t *)switching.functions.record)[FLAGS_OFFSET] = GO_FLAG_WRITES_SP;
	assert_true(go_frames_rule_at(&table, TEXT, false, &rule));
	assert_int_equal(rule.kind, RULE_STATED);
	for (int is_return = 0; is_return < 2; is_return++) {
		assert_true(go_frames_rule_at(&table, TEXT + 2, is_return, &rule));
		assert_int_equal(rule.kind, RULE_MISSING);
		assert_true(rule.switches_stack);
	}
}

static void a_damaged_table_never_moves_the_stack_backwards(void **state)
{
	unsigned seed = 1;
	size_t stated = 0;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		struct sections damaged = intact;
		struct go_table table = table_over(&damaged, round % 2 ? 1 : rand_r(&seed));
		struct unwind_rule rule;

		for (int i = 0; i < 6; i++)
			((uint8_t *)&damaged)[rand_r(&seed) % sizeof(damaged)] =
				(uint8_t)rand_r(&seed);
		if (go_frames_rule_at(&table, TEXT + round % 37, round % 3, &rule) &&
		    rule.kind == RULE_STATED) {
			assert_in_range(rule.cfa.offset, CALL_PUSH_BYTES, INT32_MAX);
			stated++;
		}
	}
	assert_true(stated > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frame_sizes_follow_the_address),
		cmocka_unit_test(a_function_that_changes_stacks_without_a_frame_ends_the_walk),
		cmocka_unit_test(a_damaged_table_never_moves_the_stack_backwards),
	};

	return cmocka_run_group_tests(tests, open_image, close_image);
}
