/* Unwind rules for code without tables, such as all of musl, the vDSO and the PLT.
 *
 * Whichever way a function takes from an address to its exit, it must undo its frame on the way,
 * so the effects of any one such path are the rule. Where no exit can be reached, the rule is
 * carried over from the function's prologue. */

#include "native/arm64/trace.h"

#include "native/unwind/machine_code.h"

#define MAX_INSTRUCTIONS 16384
#define MAX_INSTRUCTIONS_FROM_ENTRY 512
#define MAX_PROLOGUE_DISTANCE (64 << 10)
#define MAX_PROLOGUES 3

static bool may_save_for_caller(const struct instruction *next)
{
	return next->operation == OPERATION_STORE && next->base == REGISTER_SP &&
	       (transfers(next, OPERATION_STORE, REGISTER_LR) ||
		(next->writeback < 0 && is_callee_saved(next->first)));
}

/* A register can also be stored for the function's own use, in a frame that is already there. */
uint64_t prologue_before(struct code_reader *reader, uint64_t address)
{
	for (uint64_t end = address; end && address - end < MAX_PROLOGUE_DISTANCE;
	     end -= INSTRUCTION_BYTES) {
		struct instruction last = arm64_decode(reader, end - INSTRUCTION_BYTES);
		struct effects effects;

		if (!may_save_for_caller(&last))
			continue;

		uint64_t start = run_start(reader, end, true);
		run_effects(reader, start, end, &effects);

		struct recovery place = effects_place_of(
			&effects, last.second == REGISTER_LR ? REGISTER_LR : last.first);
		if (place.kind == RECOVER_SUM && place.base == REGISTER_SP && place.offset < 0)
			return start;
		end = start + INSTRUCTION_BYTES;
	}
	return 0;
}

static bool rule_at_end(const struct path *from_entry, struct unwind_rule *rule)
{
	struct unwind_rule frameless = frameless_rule();

	return effects_rule_after(&from_entry->effects, &frameless, rule);
}

bool rule_from_entry(struct code_reader *reader, uint64_t entry, uint64_t address,
		     struct unwind_rule *rule)
{
	struct search search = { .reader = reader,
				 .goal = address,
				 .budget = MAX_INSTRUCTIONS_FROM_ENTRY };
	struct path path;

	return search_from(&search, entry, false, &path) && !path.calls && rule_at_end(&path, rule);
}

/* A stub says nothing about the function that it leads to. */
static bool can_return(struct code_reader *reader, uint64_t callee)
{
	struct search search = { .reader = reader, .budget = MAX_INSTRUCTIONS };
	struct path path;

	return callee && search_from(&search, callee, false, &path) &&
	       arm64_decode(reader, path.address).operation == OPERATION_RETURN;
}

/* The cases of a switch have the frame of its jump. But the code that follows a function with a
 * switch may also be another function, without a frame. */
static bool is_in_case(const struct search *from_prologue, uint64_t prologue,
		       const struct search *onwards)
{
	const struct path *to_jump = &from_prologue->stuck;
	bool leads_to_same_jump =
		onwards->is_stuck && onwards->stuck.address == to_jump->address &&
		is_original(onwards->stuck.effects.registers[REGISTER_SP], REGISTER_SP);

	return from_prologue->is_stuck &&
	       (onwards->has_seen_frame || onwards->has_seen_saved_register ||
		leads_to_same_jump) &&
	       effects_place_of(&to_jump->effects, REGISTER_LR).kind == RECOVER_SUM &&
	       prologue_before(onwards->reader, to_jump->address) == prologue;
}

bool rule_from_prologue(const struct search *onwards, uint64_t address, bool is_return,
			struct unwind_rule *rule)
{
	struct code_reader *reader = onwards->reader;
	uint64_t start = is_return ? address : run_end(reader, address);

	for (int i = 0; i < MAX_PROLOGUES && (start = prologue_before(reader, start)); i++) {
		struct search search = { .reader = reader,
					 .goal = address,
					 .goal_is_return = is_return,
					 .budget = MAX_INSTRUCTIONS };
		struct path path;

		/* Past a call that never returns, a path may run into a function without a frame.
		 */
		if (search_from(&search, start, false, &path))
			return (!path.calls || onwards->has_seen_frame ||
				onwards->has_seen_saved_register ||
				can_return(reader, path.callee)) &&
			       rule_at_end(&path, rule);
		if (i == 0 && is_in_case(&search, start, onwards))
			return rule_at_end(&search.stuck, rule);
	}
	return false;
}

void machine_code_infer_rule(struct callees *callees, uint64_t address, bool is_return,
			     struct unwind_rule *rule)
{
	struct code_reader reader = { .image = callees->image };
	struct search search = { .reader = &reader, .budget = MAX_INSTRUCTIONS };
	struct path path;
	bool has_exit = search_from(&search, address, is_return, &path);

	/* Unrolled assembly, as in OpenBLAS, is too long to go through, but can be jumped over. */
	if (!has_exit && search.budget <= 0) {
		search.budget = MAX_INSTRUCTIONS;
		search.skips_ahead = true;
		has_exit = search_from(&search, address, is_return, &path);
	}
	if (has_exit)
		effects_rule_before(&path.effects, path.pc, rule);
	else
		rule_from_prologue(&search, address, is_return, rule);
}
