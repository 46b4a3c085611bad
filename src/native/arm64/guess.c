#include "native/unwind/guess.h"

#include "native/arm64/trace.h"

static bool has_return_in_register(const struct unruled_frame *frame)
{
	uint64_t lr;

	return !frame->is_return && !frame_state_get(frame->state, REGISTER_LR, &lr) &&
	       unruled_frame_may_return_to(frame, lr);
}

/* A function such as _Exit has neither an exit nor a prologue. x30 only shows where a function
 * begins, so it does no harm if that value is a leftover. */
static bool is_early_in_callee(const struct unruled_frame *frame, struct unwind_rule *rule)
{
	struct code_reader reader = { .image = frame->place->image };
	const struct unwind_rule *at_caller;
	struct native_frame caller;

	if (!reader.image || !has_return_in_register(frame) ||
	    !code_site_locate(frame->finder, strip_signature(frame->state->values[REGISTER_LR]),
			      true, &caller, &at_caller) ||
	    caller.place.image != reader.image)
		return false;

	struct instruction call =
		arm64_decode(&reader, caller.place.address + 1 - INSTRUCTION_BYTES);
	return call.operation == OPERATION_CALL &&
	       rule_from_entry(&reader, call.target, frame->place->address, rule);
}

/* Whether the way to the exit takes its return address from the record. */
static bool exits_by_record(const struct unruled_frame *frame, const struct unwind_rule *by_exit)
{
	struct recovery pc = by_exit->registers[REGISTER_PC];
	uint64_t cfa;

	return by_exit->kind == RULE_INFERRED && pc.kind == RECOVER_AT_SUM && pc.base == BASE_CFA &&
	       unruled_frame_evaluate(frame, by_exit->cfa, &cfa) &&
	       cfa + (uint64_t)pc.offset == fp_of(frame) + WORD_BYTES;
}

/* A function without a record leaves an ancestor's in x29, and following that would skip the frames
 * between. Its own return address is then in x30, or below the record. Generated code that works in
 * a frame is taken for its owner, but V8's bytecode handlers, which are in its file, are not. */
static bool owns_record(const struct unruled_frame *frame, const struct live_rule *live)
{
	bool shows_frame = live->frame_pointer.kind == RECOVER_SUM;
	bool may_be_leaf = !live->has_spent_return_register && has_return_in_register(frame);

	if (may_be_leaf)
		return shows_frame && !frame->place->image;
	return shows_frame || unruled_frame_is_bare(frame);
}

/* A way to the exit is exact as far as the calls on it leave the stack as they found it, which
 * V8's do not. So past a call, the frame pointer goes first. */
bool unwind_find_rule(const struct unruled_frame *frame, struct unwind_rule *rule,
		      bool *caller_has_loose_sp)
{
	const struct live_rule *live = unruled_frame_live_rule(frame);
	const struct unwind_rule *by_exit = &live->by_exit;
	bool has_exit = by_exit->kind == RULE_INFERRED;
	bool has_record = unruled_frame_has_record(frame);

	*rule = *by_exit;
	*caller_has_loose_sp = live->exit_moves_sp;
	if (has_exit && (!live->exit_passes_calls || by_exit->cfa.base == REGISTER_FP ||
			 (has_record && exits_by_record(frame, by_exit))))
		return true;
	if (has_exit && !frame->has_loose_sp && !(has_record && live->frame_pointer.kind))
		return true;
	*caller_has_loose_sp = false;
	if (is_early_in_callee(frame, rule))
		return true;
	*caller_has_loose_sp = true;
	*rule = live->by_entry;
	if (unruled_frame_bears_out(frame, rule))
		return true;
	/* A record can be anywhere in its frame. GCC puts it at the bottom. */
	*rule = unwind_rule_by_record();
	return has_record && owns_record(frame, live);
}

/* A return to a smashed address leaves that same address in x30. */
bool unwind_rule_at_bad_target(const struct unruled_frame *frame, struct unwind_rule *rule)
{
	*rule = frameless_rule();
	return has_return_in_register(frame);
}

/* GCC's tables count from the stack pointer even in a function with a frame pointer. */
bool unwind_rule_for_loose_sp(const struct unwind_rule *rule, struct unwind_rule *adapted)
{
	struct recovery saved = rule->registers[REGISTER_FP];

	*adapted = *rule;
	if (rule->cfa.kind == RECOVER_SUM && rule->cfa.base != REGISTER_SP)
		return true;
	if (!rule->keeps_frame_pointer || saved.offset >= 0 || saved.offset == INT32_MIN)
		return false;
	adapted->cfa = recover_sum(REGISTER_FP, -saved.offset);
	return true;
}
