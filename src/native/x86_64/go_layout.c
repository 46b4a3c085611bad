#include "native/unwind/go_layout.h"

void go_layout_describe(const struct go_frame *frame, struct unwind_rule *rule)
{
	rule->kind = RULE_STATED;
	rule->cfa = recover_sum(REGISTER_SP, frame->size + WORD_BYTES);
	rule->registers[REGISTER_PC] = recover_at(BASE_CFA, -WORD_BYTES);
	if (frame->size == 0)
		return;

	/* With one word pushed, a running function may not have set its frame pointer yet. */
	rule->keeps_frame_pointer = frame->is_return || frame->size > WORD_BYTES;
	rule->registers[REGISTER_FP] = recover_at(BASE_CFA, -2 * WORD_BYTES);
	if (frame->may_have_switched && rule->keeps_frame_pointer) {
		rule->cfa = recover_sum(REGISTER_FP, 2 * WORD_BYTES);
		rule->switches_stack = true;
	} else if (frame->may_have_switched) {
		rule->kind = RULE_MISSING;
	}
}

uint64_t go_layout_sp_by_frame_pointer(const struct unwind_rule *rule, uint64_t fp)
{
	return fp + 2 * WORD_BYTES - (uint64_t)rule->cfa.offset;
}

uint64_t go_layout_saved_system_sp(uint64_t sp)
{
	return sp;
}

bool go_layout_has_lost_return(const uint64_t registers[REGISTER_COUNT], bool is_return)
{
	(void)registers;
	(void)is_return;
	return false;
}
