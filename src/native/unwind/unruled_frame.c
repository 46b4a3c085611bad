#include "native/unwind/unruled_frame.h"

#define MAX_FRAME_BYTES (64 << 10)

bool unruled_frame_may_return_to(const struct unruled_frame *frame, uint64_t word)
{
	struct native_frame caller;
	const struct unwind_rule *rule;
	uint64_t pc = strip_signature(word);

	return pc >= PAGE_BYTES && pc % INSTRUCTION_ALIGNMENT == 0 &&
	       code_site_locate(frame->finder, pc, true, &caller, &rule) &&
	       code_site_may_be_return(rule);
}

bool unruled_frame_may_hold_return(const struct unruled_frame *frame, uint64_t slot)
{
	uint64_t word;

	return !stack_copy_read(frame->stack, slot, &word) &&
	       unruled_frame_may_return_to(frame, word);
}

bool unruled_frame_has_record(const struct unruled_frame *frame)
{
	uint64_t fp = fp_of(frame);

	return !frame->state->lost[REGISTER_FP] && fp >= sp_of(frame) && fp % WORD_BYTES == 0 &&
	       unruled_frame_may_hold_return(frame, fp + WORD_BYTES);
}

bool unruled_frame_is_bare(const struct unruled_frame *frame)
{
	if (fp_of(frame) - sp_of(frame) > MAX_FRAME_BYTES)
		return false;
	for (uint64_t slot = sp_of(frame); slot < fp_of(frame); slot += WORD_BYTES) {
		uint64_t word;

		if (stack_copy_read(frame->stack, slot, &word) ||
		    unruled_frame_may_return_to(frame, word))
			return false;
	}
	return true;
}

bool unruled_frame_evaluate(const struct unruled_frame *frame, struct recovery how, uint64_t *value)
{
	if ((how.kind != RECOVER_SUM && how.kind != RECOVER_AT_SUM) ||
	    frame_state_get(frame->state, how.base, value))
		return false;
	*value += (uint64_t)how.offset;
	return how.kind == RECOVER_SUM || !stack_copy_read(frame->stack, *value, value);
}

bool unruled_frame_bears_out(const struct unruled_frame *frame, const struct unwind_rule *by_entry)
{
	uint64_t pc, fp;

	return by_entry->kind == RULE_INFERRED &&
	       unruled_frame_evaluate(frame, by_entry->registers[REGISTER_PC], &pc) &&
	       unruled_frame_may_return_to(frame, pc) &&
	       unruled_frame_evaluate(frame, by_entry->registers[REGISTER_FP], &fp) &&
	       fp == fp_of(frame);
}

const struct live_rule *unruled_frame_live_rule(const struct unruled_frame *frame)
{
	static const struct live_rule nothing_known;
	const struct code_map *code = frame->finder->code;
	uint64_t pc = frame->state->values[REGISTER_PC];

	return (code->find_live_rule ? code->find_live_rule(code->context, pc, frame->is_return)
				     : NULL)
		       ?: &nothing_known;
}
