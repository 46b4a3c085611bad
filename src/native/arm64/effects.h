#pragma once

/* Effects are what a run of instructions has done to the registers and the stack. Every value is in
 * terms of the registers and the stack before the run: RECOVER_SUM, RECOVER_AT_SUM or
 * RECOVER_UNDEFINED, or else one of the two kinds below. */

#include "native/arm64/decode.h"
#include "native/unwind/rule.h"

#define MAX_STORED_VALUES 20

enum {
	VALUE_CONSTANT = RECOVER_AT_EXPRESSION + 1, /* the offset alone */
	VALUE_SPENT,                                /* what a call leaves in x30 */
};

struct stored_value {
	struct recovery place; /* a RECOVER_SUM */
	struct recovery value;
};

struct effects {
	struct recovery registers[REGISTER_PC];
	/* Only values that a caller may want back are noted. */
	struct stored_value stored[MAX_STORED_VALUES];
	size_t stored_count;
};

/* The effects of no instruction. */
void effects_init(struct effects *effects);

/* Adds one instruction. A call counts together with the return from it. */
void effects_apply(struct effects *effects, const struct instruction *next);

/* The word that is now at `place`. */
struct recovery effects_load(const struct effects *effects, struct recovery place);

/* Where the run has stored what the register held before it; RECOVER_UNDEFINED if nowhere. */
struct recovery effects_place_of(const struct effects *effects, uint8_t number);

/* The rule before the run, if that ends in a return to `pc`. False if they make no frame. */
bool effects_rule_before(const struct effects *effects, struct recovery pc,
			 struct unwind_rule *rule);

/* The rule after the run, from the one before it. False if the frame can no longer be found. */
bool effects_rule_after(const struct effects *effects, const struct unwind_rule *earlier,
			struct unwind_rule *rule);

/* The rule at a function's first instruction. */
struct unwind_rule frameless_rule(void);

/* RECOVER_UNDEFINED unless `value` is a sum or a constant. */
struct recovery value_plus(struct recovery value, int64_t amount);

static inline bool is_same(struct recovery left, struct recovery right)
{
	return memcmp(&left, &right, sizeof(left)) == 0;
}

/* Whether `value` is what the register held before the run. */
static inline bool is_original(struct recovery value, uint8_t number)
{
	return is_same(value, recover_sum(number, 0));
}

static inline bool is_callee_saved(unsigned number)
{
	return number >= REGISTER_X19 && number <= REGISTER_FP;
}
