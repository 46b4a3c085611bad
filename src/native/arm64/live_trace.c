/* Unwind rules for code that is read from a running process, as a JIT compiler's is.
 *
 * As in a file, the way to the function's exit gives the rule. But such code follows its own
 * conventions and leaves through jumps that cannot be followed, so the trace also reports what it
 * has seen of a frame pointer. */

#include "native/arm64/trace.h"
#include "native/unwind/machine_code.h"

#define MAX_INSTRUCTIONS 2048

/* Whether the instructions that lead straight to `address` use a frame pointer, or set one. */
static bool follows_frame_use(struct code_reader *reader, uint64_t address)
{
	bool has_used = false;

	for (uint64_t at = run_start(reader, address, true); at != address;
	     at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, at);

		if (next.written >> REGISTER_FP & 1)
			has_used = sets_frame_pointer(&next);
		else
			has_used |= uses_frame_pointer(&next);
	}
	return has_used;
}

/* The rule by the record that a prologue ahead points x29 to. Its CFA may be too low. */
static struct unwind_rule rule_by_prologue(const struct effects *effects)
{
	struct recovery record = effects->registers[REGISTER_FP];

	if (record.kind != RECOVER_SUM || record.base != REGISTER_SP)
		return (struct unwind_rule){ 0 };
	return unwind_rule_of(recover_sum(REGISTER_SP, MAX(record.offset + 2 * WORD_BYTES, 0)),
			      effects_load(effects, value_plus(record, WORD_BYTES)),
			      effects_load(effects, record));
}

/* A method of HotSpot's that loops for ever has neither an exit nor a frame pointer. */
static void trace_endless_loop(const struct search *onwards, uint64_t address, bool is_return,
			       struct live_rule *found)
{
	struct unwind_rule rule;

	if (onwards->is_stuck || onwards->budget <= 0 || !onwards->has_seen_frame ||
	    !rule_from_prologue(onwards, address, is_return, &rule) || rule.cfa.base != REGISTER_SP)
		return;
	found->by_exit = rule;
	found->exit_passes_calls = true;
}

void machine_code_trace_live(const struct memory *code, uint64_t address, bool is_return,
			     struct live_rule *found)
{
	struct code_reader reader = { .memory = code };
	struct search search = { .reader = &reader, .budget = MAX_INSTRUCTIONS };
	struct path path;

	*found = (struct live_rule){ 0 };
	if (search_from(&search, address, is_return, &path) &&
	    effects_rule_before(&path.effects, path.pc, &found->by_exit)) {
		found->exit_passes_calls = path.calls;
		found->exit_moves_sp = path.has_lost_sp;
	}
	if (search.has_set_frame_pointer)
		found->by_entry = rule_by_prologue(&search.to_frame.effects);
	found->has_spent_return_register = search.has_seen_frame;
	/* V8's code often ends in a call that gives up on it, with no way to an exit. */
	if (search.has_seen_frame_pointer ||
	    follows_frame_use(&reader, address - (is_return ? INSTRUCTION_BYTES : 0)))
		found->frame_pointer = recover_sum(REGISTER_FP, 0);
	else if (found->by_exit.kind != RULE_INFERRED)
		trace_endless_loop(&search, address, is_return, found);
}
