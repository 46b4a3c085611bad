/* Go has the return address at the bottom of a frame, and the caller's x29 just below that. */

#include "native/unwind/go_layout.h"

#include "native/arm64/decode.h"

/* The signal handler moves the stack pointer by this much, and puts the interrupted x30 there. */
#define INJECTED_BYTES 16

/* Of code, from the call in mcall, morestack or gogo to the end of that function. */
#define MOST_BYTES_AFTER_CALL 96

/* A prologue makes the frame first, and then saves x29 and sets it. An epilogue restores it first.
 */
static bool has_own_frame_pointer(const struct go_frame *frame)
{
	struct code_reader reader = { .image = frame->image };

	if (frame->is_return)
		return true;

	struct instruction next = arm64_decode(&reader, frame->address);
	struct instruction last = arm64_decode(&reader, frame->address - INSTRUCTION_BYTES);
	return !transfers(&next, OPERATION_STORE, REGISTER_FP) && !sets_frame_pointer(&next) &&
	       !transfers(&last, OPERATION_LOAD, REGISTER_FP);
}

/* Before a tail call, systemstack undoes its frame by hand, which the table does not show. */
static bool has_undone_frame(const struct go_frame *frame)
{
	struct code_reader reader = { .image = frame->image };
	struct instruction last = arm64_decode(&reader, frame->address - INSTRUCTION_BYTES);

	if (sets_frame_pointer(&last))
		last = arm64_decode(&reader, frame->address - 2ULL * INSTRUCTION_BYTES);
	return transfers(&last, OPERATION_LOAD, REGISTER_LR);
}

void go_layout_describe(const struct go_frame *frame, struct unwind_rule *rule)
{
	struct go_frame corrected = *frame;

	if (rule->go_role == GO_CALLS_RUNTIME && has_undone_frame(frame))
		corrected.size = corrected.prologue_size = 0;
	frame = &corrected;

	int32_t added = frame->is_injected ? INJECTED_BYTES : 0;
	/* Before it calls C, assembly moves the stack pointer past the saved x29. */
	int32_t size = frame->prologue_size + added;

	rule->kind = RULE_STATED;
	rule->cfa = recover_sum(REGISTER_SP, frame->size + added);
	rule->registers[REGISTER_PC] =
		frame->size ? recover_at(BASE_CFA, -size) : recover_sum(REGISTER_LR, 0);
	rule->registers[REGISTER_LR] = frame->is_injected
					       ? recover_at(BASE_CFA, -added)
					       : (struct recovery){ .kind = RECOVER_UNDEFINED };
	if (!frame->size || !has_own_frame_pointer(frame))
		return;

	/* asmcgocall takes up the system stack's own chain of frame pointers. */
	rule->keeps_frame_pointer = rule->go_role != GO_CALLS_C;
	rule->registers[REGISTER_FP] = recover_at(BASE_CFA, -size - WORD_BYTES);
	if (frame->may_have_switched) {
		rule->cfa = recover_sum(REGISTER_FP, size + WORD_BYTES);
		rule->switches_stack = true;
	}
}

uint64_t go_layout_sp_by_frame_pointer(const struct unwind_rule *rule, uint64_t fp)
{
	(void)rule;
	return fp + WORD_BYTES;
}

uint64_t go_layout_saved_system_sp(uint64_t sp)
{
	return sp + 2 * WORD_BYTES;
}

bool go_layout_has_lost_return(const uint64_t registers[REGISTER_COUNT], bool is_return)
{
	return is_return || registers[REGISTER_PC] - registers[REGISTER_LR] < MOST_BYTES_AFTER_CALL;
}
