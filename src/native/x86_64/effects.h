#pragma once

#include "native/unwind/rule.h"
#include "native/x86_64/decode.h"

#define MAX_PUSHED_VALUES 8

struct pushed_value {
	struct recovery place; /* a RECOVER_SUM */
	struct recovery value;
};

/* What a run of instructions has done to the registers. Every value is in terms of the registers
 * and the stack before the run: RECOVER_SUM, RECOVER_AT_SUM or RECOVER_UNDEFINED. */
struct effects {
	struct recovery registers[REGISTER_PC];
	struct pushed_value pushed[MAX_PUSHED_VALUES];
	size_t pushed_count;
};

/* The effects of no instruction. */
void effects_init(struct effects *effects);

/* Adds one instruction. A call counts together with the return from it. */
void effects_apply(struct effects *effects, const struct instruction *instruction);

/* The word that the stack pointer now points to. */
struct recovery effects_stack_top(const struct effects *effects);

bool is_callee_saved(unsigned number);
