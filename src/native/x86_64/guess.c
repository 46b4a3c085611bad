#include "native/unwind/guess.h"

#include "native/x86_64/effects.h"

#define DIRECT_CALL_BYTES 5
#define MAX_ENTRY_BYTES 128

/* Whether the call before `return_address` is a direct one, to a function that runs straight on to
 * `address` and has no frame there. */
static bool is_frameless_callee(const struct image *image, uint64_t return_address,
				uint64_t address)
{
	struct code_reader reader = { .image = image };
	struct instruction next;

	if (!x86_64_decode(&reader, return_address - DIRECT_CALL_BYTES, &next) ||
	    next.info.mnemonic != ZYDIS_MNEMONIC_CALL || !next.info.raw.imm[0].is_relative)
		return false;

	uint64_t at = return_address + next.info.raw.imm[0].value.u;
	for (; at != address; at += next.info.length) {
		if (address - at > MAX_ENTRY_BYTES || !x86_64_decode(&reader, at, &next) ||
		    !x86_64_falls_through(&next) || next.info.mnemonic == ZYDIS_MNEMONIC_CALL ||
		    (written_registers(&next) & (1U << REGISTER_SP | 1U << REGISTER_FP)))
			return false;
	}
	return true;
}

/* A function such as _Exit has neither an exit nor a prologue. The word on top of the stack only
 * shows where a function begins, so it does no harm if that word is a leftover. */
static bool is_early_in_callee(const struct unruled_frame *frame)
{
	const struct image *image = frame->place->image;
	const struct unwind_rule *rule;
	struct native_frame caller;
	uint64_t word;

	return image && !frame->is_return && !stack_copy_read(frame->stack, sp_of(frame), &word) &&
	       code_site_locate(frame->finder, word, true, &caller, &rule) &&
	       caller.place.image == image && rule && rule->arrival == ARRIVAL_DIRECT_CALL &&
	       is_frameless_callee(image, caller.place.address + 1, frame->place->address);
}

/* A function that keeps no frame pointer leaves an ancestor's in the register, and following that
 * would skip the frames between. Its own return address then lies below the record or, while it
 * rearranges its frame, in a register. */
static bool has_no_other_caller(const struct unruled_frame *frame, unsigned idle_registers)
{
	const struct frame_state *state = frame->state;

	if (!unruled_frame_is_bare(frame))
		return false;
	for (size_t i = 0; !frame->is_return && i < REGISTER_PC; i++) {
		if (!(idle_registers >> i & 1) && !state->lost[i] &&
		    unruled_frame_may_return_to(frame, state->values[i]))
			return false;
	}
	return true;
}

/* Whether a frame of `size` bytes ends at the frame record. HotSpot's interpreter extends its
 * caller's frame, and notes the true stack pointer in the first word of its own. */
static bool ends_at_frame_record(const struct unruled_frame *frame, int32_t size)
{
	uint64_t start = fp_of(frame) + 2 * WORD_BYTES - size;
	uint64_t noted;

	if (size <= WORD_BYTES)
		return false;
	return start == sp_of(frame) ||
	       (!stack_copy_read(frame->stack, sp_of(frame) - 3 * WORD_BYTES, &noted) &&
		start == noted);
}

/* V8's bytecode handlers, which are in its file, work in the frame of their caller. */
static bool shows_own_frame(const struct unruled_frame *frame, const struct live_rule *live)
{
	bool may_be_frameless =
		live->may_precede_frame || (frame->place->image && !frame->is_return);
	uint64_t fp;

	return unruled_frame_evaluate(frame, live->frame_pointer, &fp) && fp == fp_of(frame) &&
	       !(may_be_frameless && unruled_frame_may_hold_return(frame, sp_of(frame)));
}

/* A way to the exit is exact as far as the calls on it leave the stack as they found it, which
 * V8's do not. So past a call, the frame pointer goes first. */
bool unwind_find_rule(const struct unruled_frame *frame, struct unwind_rule *rule,
		      bool *caller_has_loose_sp)
{
	const struct live_rule *live = unruled_frame_live_rule(frame);
	bool has_exit = live->by_exit.kind == RULE_INFERRED;

	*caller_has_loose_sp = !has_exit || live->exit_moves_sp;
	*rule = live->by_exit;
	if (has_exit && !live->exit_passes_calls)
		return true;
	/* V8's built-ins have no computed gotos. */
	if ((frame->place->image || !live->entry_may_be_goto) &&
	    unruled_frame_bears_out(frame, &live->by_entry)) {
		*rule = live->by_entry;
		*caller_has_loose_sp |= rule->cfa.offset != live->frame_size;
		return true;
	}
	if (is_early_in_callee(frame)) {
		*rule = unwind_rule_of(recover_sum(REGISTER_SP, WORD_BYTES),
				       recover_at(BASE_CFA, -WORD_BYTES),
				       recover_sum(REGISTER_FP, 0));
		return true;
	}

	bool has_record = unruled_frame_has_record(frame);
	bool owns_record = has_record && (shows_own_frame(frame, live) ||
					  ends_at_frame_record(frame, live->frame_size));
	if (!owns_record && has_exit && rule->cfa.base == REGISTER_SP && !frame->has_loose_sp)
		return true;
	*rule = unwind_rule_by_record();
	return owns_record || (has_record && has_no_other_caller(frame, live->idle_registers));
}

/* A call leaves the stack one word off its alignment, and a return to a smashed address, or a wild
 * jump from the middle of a function that makes calls, does not. */
bool unwind_rule_at_bad_target(const struct unruled_frame *frame, struct unwind_rule *rule)
{
	uint64_t sp = sp_of(frame);

	*rule = (struct unwind_rule){ .kind = RULE_INFERRED,
				      .cfa = recover_sum(REGISTER_SP, WORD_BYTES),
				      .registers[REGISTER_PC] = recover_at(BASE_CFA, -WORD_BYTES) };
	return sp % STACK_ALIGNMENT == WORD_BYTES && unruled_frame_may_hold_return(frame, sp);
}

/* A frame record ends its frame, so only generated code leaves its caller a loose stack pointer,
 * and code in files does not call that kind. */
bool unwind_rule_for_loose_sp(const struct unwind_rule *rule, struct unwind_rule *adapted)
{
	*adapted = *rule;
	return true;
}
