/* The rules that are inferred from machine code, compared with GCC's tables at every instruction.
 *
 * usage: test_inference [STRIDE PER_MILLE FILE...]
 *
 * Every STRIDEth instruction is compared. That share of them may get no rule.
 */

#include "../unit.h"

#include "../library.h"
#include "native/arm64/effects.h"
#include "native/unwind/frame_program.h"
#include "native/unwind/machine_code.h"

#define MAX_REPORTS 12

static uint64_t stride = 7, missing_per_mille = 10;

struct comparison {
	struct library *library;
	struct frame_table table;
	struct callees callees;
	size_t asked, missing, wrong, overruled;
};

/* A register that has been saved and not yet changed, or restored, is in both places. A function
 * with a frame pointer can also count from either register. */
static bool agree(const struct unwind_rule *stated, const struct unwind_rule *other, bool is_return)
{
	if (stated->cfa.base == other->cfa.base && stated->cfa.offset != other->cfa.offset)
		return false;
	for (size_t i = REGISTER_X19; i < REGISTER_COUNT; i++) {
		struct recovery left = stated->registers[i], right = other->registers[i];
		bool are_in_frame = left.base == BASE_CFA && right.base == BASE_CFA;

		if (i == REGISTER_PC && is_return ? !is_same(left, right)
						  : are_in_frame && left.offset != right.offset)
			return false;
	}
	return true;
}

static void report(size_t *count, const char *what, uint64_t address, bool is_return,
		   const struct unwind_rule *stated, const struct unwind_rule *other)
{
	if ((*count)++ < MAX_REPORTS)
		print_message("%s at %#lx%s: x%d + %d, for x%d + %d\n", what, address,
			      is_return ? ", after a call" : "", other->cfa.base, other->cfa.offset,
			      stated->cfa.base, stated->cfa.offset);
}

static void compare_at(struct comparison *run, uint64_t address, bool is_return)
{
	struct unwind_rule stated, inferred = { 0 };
	struct frame_entry entry;

	if (!frame_table_find(&run->table, address - is_return, &entry))
		return;
	frame_program_run(&entry, address - is_return, &stated);
	assert_int_not_equal(stated.kind, RULE_DAMAGED);
	/* The others are in code that changes stacks, or hides its return address, by hand. */
	if (stated.kind != RULE_STATED || stated.cfa.kind != RECOVER_SUM ||
	    stated.cfa.base < REGISTER_X12 || entry.return_column != REGISTER_LR ||
	    (is_return && stated.registers[REGISTER_PC].kind == RECOVER_SUM))
		return;

	const struct unwind_rule *used = cfi_rule_at(run->library->cfi, address, is_return);
	if (used->kind == RULE_STATED && !agree(&stated, used, is_return))
		report(&run->overruled, "overruled", address, is_return, &stated, used);

	run->asked++;
	machine_code_infer_rule(&run->callees, address, is_return, &inferred);
	if (inferred.kind != RULE_INFERRED)
		run->missing++;
	else if (!agree(&stated, &inferred, is_return))
		report(&run->wrong, "wrong", address, is_return, &stated, &inferred);
}

static void inferred_rules_are_those_of_the_compiler(void **state)
{
	struct library *library = *state;
	struct comparison run = { .library = library, .callees.image = library->image };
	struct code_reader reader = { .image = library->image };

	frame_table_open_eh_frame(&run.table, library->image);
	for (uint64_t at = library->start; at < library->end; at += stride * INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(&reader, at);

		/* Padding is never executed, and its rule means nothing. */
		if (next.word != WORD_NOP && next.word)
			compare_at(&run, at, false);
		if (is_call(&next))
			compare_at(&run, at + INSTRUCTION_BYTES, true);
	}
	frame_table_close(&run.table);
	callees_clear(&run.callees);
	print_message("%zu rules: %zu missing, %zu wrong, %zu overruled\n", run.asked, run.missing,
		      run.wrong, run.overruled);
	assert_true(run.asked > 1000);
	assert_int_equal(run.wrong, 0);
	assert_int_equal(run.overruled, 0);
	assert_in_range(run.missing, 0, run.asked * missing_per_mille / 1000);
}

int main(int count, char **arguments)
{
	char *usual[] = { (char[]){ "libc.so.6" }, NULL };
	int failures = 0;

	if (count > 3) {
		stride = strtoul(arguments[1], NULL, 10);
		missing_per_mille = strtoul(arguments[2], NULL, 10);
	}
	for (char **file = count > 3 ? arguments + 3 : usual; *file; file++) {
		const struct CMUnitTest tests[] = {
			{ *file, inferred_rules_are_those_of_the_compiler, open_library,
			  close_library, *file },
		};

		failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures;
}
