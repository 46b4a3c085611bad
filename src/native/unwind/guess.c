#include "native/unwind/guess.h"

#define MAX_FRAME_BYTES (64 << 10)

/* Whether a word on the stack could be the return address of the frame in question. */
enum verdict {
	VERDICT_NO,
	VERDICT_UNVERIFIABLE, /* it points into generated code */
	VERDICT_UNLIKELY,     /* it follows a call that leads here only through a tail call */
	VERDICT_YES,
};

struct guess {
	const struct stack_copy *stack;
	struct site_finder *finder;
	const struct native_frame *frame;
	const struct native_frame *callee;
	uint64_t sp;
};

static enum verdict judge(const struct guess *guess, uint64_t slot, struct native_frame *caller)
{
	const struct unwind_rule *rule;
	uint64_t word;

	if (stack_copy_read(guess->stack, slot, &word) || word < PAGE_BYTES ||
	    !code_site_locate(guess->finder, word, true, caller, &rule))
		return VERDICT_NO;
	if (!rule)
		return VERDICT_UNVERIFIABLE;

	switch (rule->arrival) {
	case ARRIVAL_INDIRECT_CALL:
	case ARRIVAL_PLANTED:
		return VERDICT_YES;
	case ARRIVAL_DIRECT_CALL:
		return guess->frame->place.image ? VERDICT_YES : VERDICT_UNLIKELY;
	default:
		return VERDICT_NO;
	}
}

/* A function that keeps no frame pointer leaves an ancestor's in the register, and following that
 * would skip the frames between. Its own return address then lies below the record. */
static bool owns_frame_record(const struct guess *guess, uint64_t fp)
{
	struct native_frame caller;

	if (fp < guess->sp || fp - guess->sp > MAX_FRAME_BYTES || fp % WORD_BYTES ||
	    judge(guess, fp + WORD_BYTES, &caller) == VERDICT_NO)
		return false;
	for (uint64_t slot = guess->sp; slot < fp; slot += WORD_BYTES) {
		enum verdict verdict = judge(guess, slot, &caller);
		/* Deeper in a frame, weak candidates are common: left-overs, and code pointers. */
		bool is_at_top = slot - guess->sp <= WORD_BYTES;

		if (verdict == VERDICT_YES || (verdict != VERDICT_NO && is_at_top))
			return false;
	}
	return true;
}

/* The size of a frame that holds at most one word besides its return address, or 0. */
static int32_t small_frame_size(const struct guess *guess)
{
	const struct native_frame *callee = guess->callee;
	int32_t size = guess->sp % STACK_ALIGNMENT ? WORD_BYTES : 2 * WORD_BYTES;
	struct native_frame caller;
	enum verdict verdict = judge(guess, guess->sp + size - WORD_BYTES, &caller);

	if (!callee)
		return verdict == VERDICT_YES ? size : 0;
	/* Python's perf trampolines are such frames. They call into their caller's file. */
	bool is_stub = size > WORD_BYTES && verdict >= VERDICT_UNLIKELY &&
		       !guess->frame->place.image && caller.place.image == callee->place.image;
	return is_stub ? size : 0;
}

enum cause unwind_guess_rule(const struct frame_state *state, const struct stack_copy *stack,
			     struct site_finder *finder, const struct native_frame *frame,
			     const struct native_frame *callee, struct unwind_rule *rule)
{
	struct guess guess = { stack, finder, frame, callee, state->values[REGISTER_SP] };

	*rule = (struct unwind_rule){ .kind = RULE_INFERRED };
	/* Nothing tells where the frame saved the registers that it changed. The frame pointer is
	 * passed on regardless: any step that rests on a wrong one fails its checks. */
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		if (i != REGISTER_SP && i != REGISTER_FP)
			rule->registers[i].kind = RECOVER_UNDEFINED;
	}
	rule->registers[REGISTER_PC] = recover_at(BASE_CFA, -WORD_BYTES);

	uint64_t fp = state->values[REGISTER_FP];
	if (!state->lost[REGISTER_FP] && owns_frame_record(&guess, fp)) {
		rule->cfa = recover_sum(REGISTER_FP, 2 * WORD_BYTES);
		rule->registers[REGISTER_FP] = recover_at(BASE_CFA, -2 * WORD_BYTES);
		return CAUSE_NONE;
	}
	rule->cfa = recover_sum(REGISTER_SP, small_frame_size(&guess));
	return rule->cfa.offset ? CAUSE_NONE : CAUSE_NO_UNWIND_INFO;
}
