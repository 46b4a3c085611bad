#pragma once

/* An unwind rule is the step from a frame to its caller at one address: how to recover the caller's
 * registers. Every source of rules gives them in this form. */

#include "native/arch.h"

/* As a base: the canonical frame address, which is the stack pointer before the call. */
#define BASE_CFA REGISTER_COUNT

#define WORD_BYTES 8

/* The stack pointer is a multiple of this at every call. */
#define STACK_ALIGNMENT 16

enum recovery_kind {
	RECOVER_UNCHANGED,
	RECOVER_UNDEFINED,
	RECOVER_SUM,           /* the value is base + offset */
	RECOVER_AT_SUM,        /* it is stored there */
	RECOVER_EXPRESSION,    /* the value of `size` bytes of DWARF at expressions + offset */
	RECOVER_AT_EXPRESSION, /* it is stored there */
};

/* How to get one value of the caller's from the callee's registers and stack. */
struct recovery {
	uint8_t kind;
	uint8_t base;
	uint16_t size;
	int32_t offset;
};

enum rule_kind {
	RULE_MISSING,
	RULE_DAMAGED,
	RULE_ROOT,     /* nothing called this frame */
	RULE_STATED,   /* by the compiler's tables, or by the kernel's interface */
	RULE_INFERRED, /* from the machine code */
};

/* How an address can have come to be a return address. */
enum arrival {
	ARRIVAL_NONE, /* it cannot */
	ARRIVAL_DIRECT_CALL,
	ARRIVAL_INDIRECT_CALL,
	ARRIVAL_INJECTED, /* a runtime made it look as if there had been a call */
	ARRIVAL_PLANTED,  /* it is the start of a trampoline, which has not run yet */
};

/* What an address has to do with the start of a thread. */
enum start {
	START_NONE,
	START_CALL, /* the C library's call of main, or of a thread's function, returns to it */
	START_AFTER_CLONE, /* both threads come by here; the new one has a result of 0 */
};

/* What a function of Go's runtime has to do with a change of stacks. */
enum go_role {
	GO_NO_ROLE,
	GO_CALLS_RUNTIME,
	GO_CALLS_C,
	GO_CALLS_BACK,
	GO_IS_CALLED_BY_C, /* its frame is laid out by hand, so its size does not give a rule */
	GO_PARKS,
	GO_GROWS,
	GO_RESUMES,
	GO_REPLACES_ROUTINE, /* or the goroutine's saved registers */
};

struct unwind_rule {
	uint8_t kind;
	uint8_t arrival; /* only in the rule for a return address */
	bool is_signal_frame : 1;
	bool switches_stack : 1;
	bool keeps_frame_pointer : 1; /* that register points to this frame's record */
	bool interrupts_caller : 1;   /* a runtime made it look as if there had been a call */
	uint8_t start : 4;
	uint8_t go_role : 4;
	uint32_t changed; /* a bit for each general register that is not RECOVER_UNCHANGED */
	struct recovery cfa;
	struct recovery registers[REGISTER_COUNT];
	const uint8_t *expressions;
};

/* What the code ahead of an address, as a process has it, tells about the frame there. Each rule
 * is RULE_INFERRED or RULE_MISSING. */
struct live_rule {
	struct unwind_rule by_exit;
	/* By a prologue, or by a jump that may be a tail call. The stack must bear it out. */
	struct unwind_rule by_entry;
	/* The value that the code uses as its frame pointer; RECOVER_UNCHANGED if there is none. */
	struct recovery frame_pointer;
	/* A bit for each register that is neither put on the stack nor jumped to before a call. */
	uint16_t idle_registers;
	int32_t frame_size;     /* by any return, also a doubtful one; 0 if unknown */
	bool entry_may_be_goto; /* the jump is through a register, as a computed goto also is */
	bool exit_passes_calls;
	bool exit_moves_sp; /* the caller does not go on with the CFA as its stack pointer */
	/* Nothing shows a frame before the next call, which may be the one that builds it. */
	bool may_precede_frame;
	/* Where calls leave the return address in a register: the code has no use for its value. */
	bool has_spent_return_register;
};

static inline void unwind_rule_note_changes(struct unwind_rule *rule)
{
	for (size_t i = 0; i < REGISTER_PC; i++)
		rule->changed |= (uint32_t)(rule->registers[i].kind != RECOVER_UNCHANGED) << i;
}

static inline struct recovery recover_sum(uint8_t base, int32_t offset)
{
	return (struct recovery){ .kind = RECOVER_SUM, .base = base, .offset = offset };
}

static inline struct recovery recover_at(uint8_t base, int32_t offset)
{
	return (struct recovery){ .kind = RECOVER_AT_SUM, .base = base, .offset = offset };
}

/* An inferred rule that knows nothing of the other registers. */
static inline struct unwind_rule unwind_rule_of(struct recovery cfa, struct recovery pc,
						struct recovery fp)
{
	struct unwind_rule rule = { .kind = RULE_INFERRED, .cfa = cfa };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		rule.registers[i].kind = i == REGISTER_SP ? RECOVER_UNCHANGED : RECOVER_UNDEFINED;
	rule.registers[REGISTER_PC] = pc;
	rule.registers[REGISTER_FP] = fp;
	return rule;
}

/* The same for a frame that ends in the record that its frame pointer points to. */
static inline struct unwind_rule unwind_rule_by_record(void)
{
	return unwind_rule_of(recover_sum(REGISTER_FP, 2 * WORD_BYTES),
			      recover_at(BASE_CFA, -WORD_BYTES),
			      recover_at(BASE_CFA, -2 * WORD_BYTES));
}
