#include "unit.h"

#include <dwarf.h>

#include "native/unwind/dwarf_expression.h"

#define SP 0x7000
#define INITIAL 100
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define BREG_SP (DW_OP_breg0 + REGISTER_SP)
#define GIVES(value) CAUSE_NONE, (uint64_t)(value)
#define FAILS(cause) CAUSE_##cause, 0
#define MINUS(number) DW_OP_const1s, (uint8_t)(-(number))

static const struct expression_case {
	const char *name;
	const uint8_t *bytes;
	size_t size;
	enum cause cause;
	uint64_t value;
} cases[] = {
	{ "the initial value", BYTES(DW_OP_nop), GIVES(INITIAL) },
	{ "a PLT entry after its push",
	  BYTES(BREG_SP, 8, DW_OP_bregx, REGISTER_PC, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
		DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus),
	  GIVES(SP + 16) },
	{ "a saved stack pointer", BYTES(BREG_SP, 8, DW_OP_deref, DW_OP_plus_uconst, 8),
	  GIVES(0x1122334455667790) },
	{ "a narrow load", BYTES(DW_OP_bregx, REGISTER_SP, 8, DW_OP_deref_size, 2), GIVES(0x7788) },
	{ "a negative offset", BYTES(BREG_SP, 0x78), GIVES(SP - 8) },
	{ "an unsigned constant", BYTES(DW_OP_const2u, 0xfe, 0xff), GIVES(0xfffe) },
	{ "a signed constant", BYTES(DW_OP_const4s, 0xfe, 0xff, 0xff, 0xff), GIVES(-2) },
	{ "a long constant", BYTES(DW_OP_constu, 0xb9, 0x64), GIVES(12857) },
	{ "a long negative constant", BYTES(DW_OP_consts, 0xff, 0x7e), GIVES(-129) },
	{ "subtraction", BYTES(DW_OP_lit1, DW_OP_minus), GIVES(INITIAL - 1) },
	{ "multiplication", BYTES(DW_OP_dup, DW_OP_mul), GIVES(10000) },
	{ "signed division", BYTES(MINUS(7), DW_OP_div), GIVES(-14) },
	{ "the quotient that overflows",
	  BYTES(DW_OP_lit1, DW_OP_const1u, 63, DW_OP_shl, MINUS(1), DW_OP_div), GIVES(INT64_MIN) },
	{ "a remainder", BYTES(DW_OP_lit7, DW_OP_mod), GIVES(2) },
	{ "a signed comparison", BYTES(MINUS(1), DW_OP_gt), GIVES(1) },
	{ "a signed shift", BYTES(MINUS(16), DW_OP_lit2, DW_OP_shra, DW_OP_abs), GIVES(4) },
	{ "a shift by too much", BYTES(DW_OP_dup, DW_OP_shr), GIVES(0) },
	{ "a swap", BYTES(DW_OP_lit1, DW_OP_swap, DW_OP_minus), GIVES(1 - INITIAL) },
	{ "a rotation", BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_rot, DW_OP_pick, 2), GIVES(2) },
	{ "a loop", BYTES(DW_OP_lit3, DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xfa, 0xff),
	  GIVES(0) },
	{ "an endless loop", BYTES(DW_OP_skip, 0xfd, 0xff), FAILS(BAD_FRAME) },
	{ "a jump outside", BYTES(DW_OP_skip, 1, 0), FAILS(BAD_FRAME) },
	{ "too many operands", BYTES(DW_OP_dup, DW_OP_skip, 0xfc, 0xff), FAILS(BAD_FRAME) },
	{ "too few operands", BYTES(DW_OP_plus), FAILS(BAD_FRAME) },
	{ "no result", BYTES(DW_OP_drop), FAILS(BAD_FRAME) },
	{ "division by zero", BYTES(DW_OP_lit0, DW_OP_div), FAILS(BAD_FRAME) },
	{ "a missing operand", BYTES(DW_OP_const8u, 1), FAILS(BAD_FRAME) },
	{ "an unknown operation", BYTES(DW_OP_lit1, DW_OP_hi_user), FAILS(BAD_FRAME) },
	{ "a vector register", BYTES(DW_OP_bregx, REGISTER_COUNT, 0), FAILS(BAD_FRAME) },
	{ "a lost register", BYTES(DW_OP_breg0 + REGISTER_FP, 0), FAILS(STACK_UNREADABLE) },
	{ "memory outside the copy", BYTES(BREG_SP, 16, DW_OP_deref), FAILS(STACK_LIMIT) },
};

static void check_expression(void **state)
{
	const struct expression_case *want = *state;
	const uint64_t words[] = { 0, 0x1122334455667788 };
	const struct stack_copy stack = {
		.segments[0] = { .start = SP, .size = sizeof(words), .bytes = (const void *)words }
	};
	const struct frame_state frame = {
		.values = { [REGISTER_SP] = SP, [REGISTER_PC] = 0x102b },
		.lost = { [REGISTER_FP] = CAUSE_STACK_UNREADABLE },
	};
	uint64_t value;

	assert_int_equal(dwarf_expression_evaluate(cursor_over(want->bytes, want->size),
						   &(uint64_t){ INITIAL }, &frame, &stack, &value),
			 want->cause);
	if (!want->cause)
		assert_int_equal(value, want->value);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(cases)];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		tests[i] = (struct CMUnitTest){ .name = cases[i].name,
						.test_func = check_expression,
						.initial_state = (void *)&cases[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
