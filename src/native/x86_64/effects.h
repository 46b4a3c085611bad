#pragma once

/* Effects are what a run of instructions has done to the registers and the stack. Every value is in
 * terms of the registers and the stack before the run: RECOVER_SUM, RECOVER_AT_SUM or
 * RECOVER_UNDEFINED. */

#include "native/unwind/rule.h"
#include "native/x86_64/decode.h"

#define MAX_STORED_VALUES 12
#define NO_REGISTER (-1)

struct stored_value {
	struct recovery place; /* a RECOVER_SUM */
	struct recovery value;
};

struct effects {
	struct recovery registers[REGISTER_PC];
	struct stored_value stored[MAX_STORED_VALUES];
	size_t stored_count;
};

/* The effects of no instruction. */
void effects_init(struct effects *effects);

/* Adds one instruction. A call counts together with the return from it. */
void effects_apply(struct effects *effects, const struct instruction *instruction);

/* Adds the removal of `bytes` from the stack. */
void effects_release(struct effects *effects, int bytes);

/* The word that is now at `place`. */
struct recovery effects_load(const struct effects *effects, struct recovery place);

/* Whether `value` is what the register held before the run. */
bool is_original(struct recovery value, size_t number);

/* DWARF's number for the general register that `name` is a part of, or NO_REGISTER. */
int enclosing_register(ZydisRegister name);

/* A bit for each general register that the instruction, or the function that it calls, changes. */
unsigned written_registers(const struct instruction *instruction);

bool is_callee_saved(unsigned number);
