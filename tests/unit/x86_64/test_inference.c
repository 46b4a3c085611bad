/* The rules that are inferred from machine code, compared with the compiler's tables. */

#include "../unit.h"

#include "../library.h"
#include "../workshop.h"
#include "native/unwind/machine_code.h"
#include "native/x86_64/decode.h"

struct score {
	size_t asked, right, wrong;
};

static void score_inference(struct library *library, struct callees *callees, uint64_t address,
			    bool is_return, struct score *score)
{
	const struct unwind_rule *stated = cfi_rule_at(library->cfi, address, is_return);
	struct unwind_rule inferred = { 0 };

	/* With a frame pointer there are two right answers. */
	if (stated->kind != RULE_STATED || stated->cfa.kind != RECOVER_SUM ||
	    stated->cfa.base != REGISTER_SP)
		return;
	machine_code_infer_rule(callees, address, is_return, &inferred);
	score->asked++;
	if (inferred.kind != RULE_INFERRED)
		return;
	if (inferred.cfa.base == REGISTER_SP && inferred.cfa.offset == stated->cfa.offset)
		score->right++;
	else
		score->wrong++;
}

static void inferred_rules_are_those_of_the_compiler(void **state)
{
	struct library *library = *state;
	struct code_reader reader = { .image = library->image };
	struct instruction next;
	struct callees callees = { .image = library->image };
	struct score score = { 0 };
	size_t count = 0;

	for (uint64_t address = library->start; address < library->end;
	     address += next.info.length) {
		if (!x86_64_decode(&reader, address, &next)) {
			next.info.length = 1;
			continue;
		}
		/* Padding is never executed, and its rule means nothing. */
		if (next.info.mnemonic == ZYDIS_MNEMONIC_NOP || count++ % 23)
			continue;
		score_inference(library, &callees, address, false, &score);
		if (next.info.mnemonic == ZYDIS_MNEMONIC_CALL)
			score_inference(library, &callees, address + next.info.length, true,
					&score);
	}
	callees_clear(&callees);
	/* The misses are hand-written dispatch, and the split-off parts of functions that never
	 * return. glibc's assembly also has a few tables that are false. */
	assert_in_range(score.right, score.asked * 98 / 100, score.asked);
	assert_in_range(score.wrong, 0, score.asked / 500);
}

/* The size of the frame that a label of no_return.s returns to; 0 if no rule is inferred. */
static int32_t inferred_size(struct workshop *workshop, const char *label)
{
	struct callees callees = { .image = workshop->image };
	struct unwind_rule rule = { 0 };

	machine_code_infer_rule(&callees, workshop_address(workshop, "calls.so", label), true,
				&rule);
	callees_clear(&callees);
	return rule.kind == RULE_INFERRED ? rule.cfa.offset : 0;
}

static void the_code_after_a_call_that_never_returns_gives_no_rule(void **state)
{
	workshop_run(*state, "gcc -shared -nostdlib -o calls.so $SOURCES/../no_return.s");
	workshop_open(*state, "/calls.so");
	assert_int_equal(inferred_size(*state, "after_ordinary_call"), 48);
	assert_int_equal(inferred_size(*state, "after_cold_call"), 0);
	assert_int_equal(inferred_size(*state, "after_call_with_arguments"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_ON(inferred_rules_are_those_of_the_compiler, "libc.so.6"),
		TEST_ON(inferred_rules_are_those_of_the_compiler, "libdw.so.1"),
		workshop_test(the_code_after_a_call_that_never_returns_gives_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
