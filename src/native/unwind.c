#include "native/unwind.h"

#include "native/code_site.h"
#include "native/dwarf_expression.h"
#include "native/unwind_guess.h"

struct walk {
	const struct stack_copy *stack;
	const struct code_map *code;
	native_frames *frames;
	struct frame_state state;
	struct code_site site;
	bool is_return; /* the frame is waiting for a call, and was not interrupted */
	/* How many frames were found before the first guess; 0 if there was no guess. */
	size_t certain_count;
};

static enum cause recover(const struct walk *walk, const struct unwind_rule *rule,
			  struct recovery how, const uint64_t *cfa, uint64_t *value)
{
	enum cause cause = CAUSE_NONE;

	if (how.kind == RECOVER_SUM || how.kind == RECOVER_AT_SUM) {
		if (cfa && how.base == BASE_CFA)
			*value = *cfa;
		else
			cause = frame_state_get(&walk->state, how.base, value);
		*value += (uint64_t)how.offset;
	} else if (how.kind == RECOVER_EXPRESSION || how.kind == RECOVER_AT_EXPRESSION) {
		struct cursor code = cursor_over(rule->expressions + how.offset, how.size);

		cause = dwarf_expression_evaluate(code, cfa, &walk->state, walk->stack, value);
	} else {
		return CAUSE_NO_UNWIND_INFO;
	}
	if (!cause && (how.kind == RECOVER_AT_SUM || how.kind == RECOVER_AT_EXPRESSION))
		cause = stack_copy_read(walk->stack, *value, value);
	return cause;
}

/* A register that cannot be recovered matters only once a rule needs it. */
static enum cause recover_caller(const struct walk *walk, const struct unwind_rule *rule,
				 struct frame_state *caller)
{
	uint64_t cfa = 0;
	enum cause cause = recover(walk, rule, rule->cfa, NULL, &cfa);

	if (cause)
		return cause;
	*caller = walk->state;
	caller->values[REGISTER_SP] = cfa;
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		if (rule->registers[i].kind != RECOVER_UNCHANGED)
			caller->lost[i] =
				recover(walk, rule, rule->registers[i], &cfa, &caller->values[i]);
	}
	return caller->lost[REGISTER_SP];
}

static bool in_one_segment(const struct stack_copy *stack, uint64_t low, uint64_t high)
{
	for (size_t i = 0; i < ARRAY_SIZE(stack->segments); i++) {
		const struct stack_segment *segment = &stack->segments[i];

		if (low - segment->start < segment->size)
			return low <= high && high - segment->start <= segment->size;
	}
	return false;
}

/* Moves the walk on to the caller of `frame`, and notes where that frame ends. */
static enum cause step(struct walk *walk, const struct unwind_rule *rule,
		       struct native_frame *frame)
{
	struct frame_state caller;
	enum cause cause = recover_caller(walk, rule, &caller);

	if (cause)
		return cause;

	uint64_t sp = caller.values[REGISTER_SP];
	bool may_switch = rule->is_signal_frame || rule->switches_stack;
	/* A running function may hold its return address in a register, as vfork does. */
	if (!may_switch && (sp < frame->stack_low || (sp == frame->stack_low && walk->is_return)))
		return CAUSE_BAD_FRAME;
	if (!may_switch || in_one_segment(walk->stack, frame->stack_low, sp))
		frame->stack_high = sp;
	if (caller.lost[REGISTER_PC])
		return caller.lost[REGISTER_PC];

	uint64_t pc = caller.values[REGISTER_PC];
	walk->state = caller;
	walk->is_return = !rule->is_signal_frame;
	if (pc < PAGE_BYTES)
		return CAUSE_BAD_FRAME;
	if (!code_site_locate(walk->code, pc, walk->is_return, &walk->site))
		return CAUSE_UNMAPPED_CODE;
	return !walk->is_return || code_site_may_be_return(&walk->site) ? CAUSE_NONE
									: CAUSE_BAD_FRAME;
}

static enum cause step_by_guess(struct walk *walk, struct native_frame *frame)
{
	struct unwind_rule rule;
	enum cause cause = unwind_guess_rule(&walk->state, walk->stack, walk->code, frame,
					     walk->is_return ? frame - 1 : NULL, &rule);

	if (cause)
		return cause;
	if (!walk->certain_count)
		walk->certain_count = walk->frames->count;
	return step(walk, &rule, frame);
}

static bool is_contradiction(enum cause cause)
{
	return cause == CAUSE_BAD_FRAME || cause == CAUSE_UNMAPPED_CODE;
}

static enum cause leave_frame(struct walk *walk, struct native_frame *frame)
{
	const struct unwind_rule *rule = walk->site.rule;
	enum rule_kind kind = rule ? rule->kind : RULE_MISSING;

	if (kind == RULE_MISSING)
		return step_by_guess(walk, frame);
	if (kind == RULE_DAMAGED)
		return CAUSE_BAD_FRAME;

	enum cause cause = step(walk, rule, frame);
	if (is_contradiction(cause))
		frame->stack_high = 0;
	return kind == RULE_INFERRED && is_contradiction(cause) ? CAUSE_NO_UNWIND_INFO : cause;
}

static enum cause walk_outwards(struct walk *walk, size_t max_frames)
{
	native_frames *frames = walk->frames;
	bool is_mapped =
		code_site_locate(walk->code, walk->state.values[REGISTER_PC], false, &walk->site);

	for (;;) {
		walk->site.frame.stack_low = walk->state.values[REGISTER_SP];
		if (frames->count == max_frames || !vector_push(frames, walk->site.frame))
			return CAUSE_NATIVE_DEPTH;
		if (!is_mapped)
			return CAUSE_UNMAPPED_CODE;
		if (walk->site.rule && walk->site.rule->kind == RULE_ROOT)
			return CAUSE_NONE;

		enum cause cause = leave_frame(walk, &frames->items[frames->count - 1]);
		if (cause)
			return cause;
	}
}

enum cause unwind_stack(const uint64_t registers[REGISTER_COUNT], const struct stack_copy *stack,
			const struct code_map *code, size_t max_frames, native_frames *frames)
{
	struct walk walk = { .stack = stack, .code = code, .frames = frames };

	memcpy(walk.state.values, registers, sizeof(walk.state.values));
	frames->count = 0;

	enum cause cause = walk_outwards(&walk, max_frames);
	if (!walk.certain_count || !is_contradiction(cause))
		return cause;

	/* A guess may have taken the remains of an earlier call for a frame. */
	frames->count = walk.certain_count;
	frames->items[frames->count - 1].stack_high = 0;
	return CAUSE_NO_UNWIND_INFO;
}
