/* Unwind rules for code without tables, such as all of musl.
 *
 * Whichever way a function takes from an address to its exit, it must undo its frame on the way,
 * so the effects of any one such path are the rule. Where no exit can be reached, the rule is
 * carried over from an anchor: an earlier place that leads to the address, and that either has an
 * exit or is the start of the function. */

#include "native/unwind/machine_code.h"
#include "native/x86_64/paths.h"

/* OpenBLAS's hand-written matrix products are over 5,000 instructions long. */
#define MAX_INSTRUCTIONS 16384
#define USUAL_INSTRUCTIONS 512
#define MAX_SHORTCUT_INSTRUCTIONS 2048
#define MAX_PROLOGUE_INSTRUCTIONS 512
#define MAX_INSTRUCTIONS_IN_CALLEES 16384

#define MAX_ANCHOR_DISTANCE (32 << 10)
#define WINDOW_BYTES 512
/* Decoding that starts blindly falls into step within a few instructions. */
#define RUN_UP_BYTES 64

static const struct recovery unchanged = { .kind = RECOVER_UNCHANGED };
static const struct recovery undefined = { .kind = RECOVER_UNDEFINED };

/* The rule at a function's first instruction, and at its exit. */
static const struct unwind_rule frameless = {
	.cfa = { .kind = RECOVER_SUM, .base = REGISTER_SP, .offset = WORD_BYTES },
	.registers[REGISTER_PC] = { .kind = RECOVER_AT_SUM,
				    .base = BASE_CFA,
				    .offset = -WORD_BYTES },
};

/* The registers that a rule must recover. */
static bool is_needed(size_t number)
{
	return number == REGISTER_PC || is_callee_saved(number);
}

static bool is_in_frame(struct recovery how)
{
	return how.kind == RECOVER_AT_SUM && how.base == BASE_CFA;
}

/* Puts a stack slot in terms of the CFA, as a table would have it. */
static struct recovery relative_to(struct recovery cfa, struct recovery value)
{
	if (value.kind == RECOVER_AT_SUM && value.base == cfa.base)
		return recover_at(BASE_CFA, value.offset - cfa.offset);
	return value;
}

/* The rule at the start of a path, from the `later` one at its end. */
static bool rule_before(const struct path *path, const struct unwind_rule *later,
			struct unwind_rule *rule)
{
	const struct effects *effects = &path->effects;
	struct recovery base = effects->registers[later->cfa.base];
	struct recovery cfa = recover_sum(base.base, base.offset + later->cfa.offset);

	if (later->cfa.kind != RECOVER_SUM || base.kind != RECOVER_SUM ||
	    !path_fits_frame(path, cfa))
		return false;
	rule->cfa = cfa;
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		struct recovery how = later->registers[i], value = undefined;

		if (!is_needed(i))
			continue;
		if (is_in_frame(how))
			value = effects_load(effects,
					     recover_sum(cfa.base, cfa.offset + how.offset));
		else if (how.kind == RECOVER_UNCHANGED && i != REGISTER_PC)
			value = effects->registers[i];
		rule->registers[i] = is_original(value, i) ? unchanged : relative_to(cfa, value);
	}
	return true;
}

/* The same address as `cfa`, in terms of the registers after the effects. */
static struct recovery cfa_after(const struct effects *effects, struct recovery cfa)
{
	struct recovery found = undefined;

	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++) {
		struct recovery value = effects->registers[i];
		struct recovery same = recover_sum(i, cfa.offset - value.offset);

		if (value.kind != RECOVER_SUM || value.base != cfa.base)
			continue;
		/* With a frame pointer, the stack pointer may differ from one path to another. */
		if (i == REGISTER_FP && same.offset == 2 * WORD_BYTES)
			return same;
		if (i == cfa.base || (is_callee_saved(i) && found.kind != RECOVER_SUM) ||
		    (i == REGISTER_SP && same.offset == WORD_BYTES))
			found = same;
	}
	return found;
}

/* Where the value that a register had before the effects is now. */
static struct recovery find_saved(const struct effects *effects, struct recovery cfa, size_t number)
{
	if (is_original(effects->registers[number], number))
		return unchanged;
	for (size_t i = 0; i < effects->stored_count; i++) {
		const struct stored_value *stored = &effects->stored[i];

		if (is_original(stored->value, number) && stored->place.base == cfa.base)
			return recover_at(BASE_CFA, stored->place.offset - cfa.offset);
	}
	return undefined;
}

/* The rule at the end of a path, from the `earlier` one at its start. Its CFA is undefined if the
 * path has left the stack, as longjmp does. */
static void rule_after(const struct path *path, const struct unwind_rule *earlier,
		       struct unwind_rule *rule)
{
	rule->cfa = cfa_after(&path->effects, earlier->cfa);
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		struct recovery how = earlier->registers[i];

		if (!is_needed(i))
			continue;
		if (how.kind == RECOVER_UNCHANGED && i != REGISTER_PC)
			rule->registers[i] = find_saved(&path->effects, earlier->cfa, i);
		else
			rule->registers[i] = is_in_frame(how) ? how : undefined;
	}
}

/* Marks the places in the window at `start` that follow padding, a call or the end of a block. A
 * function can begin only at one of those. Gives the number of instructions decoded. */
static int mark_boundaries(struct code_reader *reader, uint64_t start,
			   bool is_boundary[WINDOW_BYTES])
{
	struct instruction next;
	bool has_ended = false;
	int count = 0;

	memset(is_boundary, 0, WINDOW_BYTES);
	for (int at = -RUN_UP_BYTES; at < WINDOW_BYTES; count++) {
		if (at >= 0)
			is_boundary[at] = has_ended;
		/* Linkers fill the gaps between sections with zeroes, in any number. */
		if (!x86_64_decode(reader, start + at, &next) ||
		    (has_ended && reader->bytes[start + at - reader->start] == 0)) {
			has_ended = true;
			at++;
			continue;
		}
		has_ended = !x86_64_falls_through(&next) ||
			    next.info.mnemonic == ZYDIS_MNEMONIC_NOP ||
			    next.info.mnemonic == ZYDIS_MNEMONIC_CALL;
		at += next.info.length;
	}
	return count;
}

static bool search_once(struct search *search, uint64_t address, bool is_return, struct path *path)
{
	bool is_found = search_from(search, address, is_return, path);

	search_finish(search);
	return is_found;
}

struct anchoring {
	struct search to_exit;
	struct search to_goal;
	int budget;            /* for all but those two searches */
	bool goal_makes_calls; /* so the start of its function is an anchor */
	bool wants_certainty;  /* an exit beyond a call that may never return makes no anchor */
};

static bool is_function_start(struct anchoring *anchoring, uint64_t address)
{
	struct search search = { .explorer = anchoring->to_goal.explorer,
				 .aim = AIM_PROLOGUE,
				 .budget = MAX_PROLOGUE_INSTRUCTIONS };
	struct path path;
	bool is_start = search_once(&search, address, false, &path);

	anchoring->budget -= MAX_PROLOGUE_INSTRUCTIONS - search.budget;
	return is_start;
}

/* Whether the way to an exit gives a frame's size only if a call on it returns, which is unknown.
 */
static bool is_doubtful(const struct path *path)
{
	return path->has_passed_unknown && path->effects.registers[REGISTER_SP].base == REGISTER_SP;
}

static bool try_anchor(struct anchoring *anchoring, uint64_t anchor, struct unwind_rule *rule)
{
	struct unwind_rule earlier = frameless;
	struct path path;

	if (search_from(&anchoring->to_exit, anchor, false, &path) &&
			    !(anchoring->wants_certainty && is_doubtful(&path))
		    ? !rule_before(&path, &frameless, &earlier)
		    : !is_function_start(anchoring, anchor))
		return false;
	if (!search_from(&anchoring->to_goal, anchor, false, &path) ||
	    !path_fits_frame(&path, earlier.cfa) ||
	    (path.may_have_strayed && !anchoring->goal_makes_calls))
		return false;
	rule_after(&path, &earlier, rule);
	return true;
}

/* The nearest anchors come first, since farther ones may belong to another function. */
static bool try_anchors(struct anchoring *anchoring, struct unwind_rule *rule)
{
	const struct search *to_goal = &anchoring->to_goal;
	uint64_t end = to_goal->goal + (to_goal->aim == AIM_INSTRUCTION);
	bool is_boundary[WINDOW_BYTES];

	for (int distance = WINDOW_BYTES; distance <= MAX_ANCHOR_DISTANCE;
	     distance += WINDOW_BYTES) {
		uint64_t start = end - distance;

		anchoring->budget -=
			mark_boundaries(&to_goal->explorer->reader, start, is_boundary);
		for (size_t at = WINDOW_BYTES; at-- > 0;) {
			if (anchoring->budget <= 0 || to_goal->budget <= 0)
				return false;
			if (is_boundary[at] && try_anchor(anchoring, start + at, rule))
				return true;
		}
	}
	return false;
}

enum anchor_terms {
	TERMS_GOAL_MAY_BE_LEAF,
	TERMS_GOAL_MAKES_CALLS,
	TERMS_CERTAIN_EXIT, /* and the goal makes calls */
};

static bool rule_from_anchor(struct explorer *explorer, uint64_t address, bool is_return,
			     enum anchor_terms terms, struct unwind_rule *rule)
{
	struct anchoring anchoring = {
		.to_exit = { .explorer = explorer, .budget = MAX_INSTRUCTIONS },
		.to_goal = { .explorer = explorer,
			     .aim = is_return ? AIM_CALL : AIM_INSTRUCTION,
			     .goal = address,
			     .budget = MAX_INSTRUCTIONS },
		.budget = MAX_INSTRUCTIONS,
		.goal_makes_calls = is_return || terms != TERMS_GOAL_MAY_BE_LEAF,
		.wants_certainty = terms == TERMS_CERTAIN_EXIT,
	};
	bool is_found = try_anchors(&anchoring, rule);

	search_finish(&anchoring.to_exit);
	search_finish(&anchoring.to_goal);
	return is_found;
}

static bool find_shortcut(struct explorer *explorer, uint64_t address, struct path *path)
{
	struct search search = { .explorer = explorer,
				 .budget = MAX_SHORTCUT_INSTRUCTIONS,
				 .skips_ahead = true };

	return search_once(&search, address, false, path) && !search.has_met_call;
}

/* Unrolled assembly, as in OpenBLAS, is too long to go through, but can be jumped over. Each of its
 * hundreds of hot instructions needs a rule, so long code without calls is jumped over early. */
static bool find_exit(struct search *search, uint64_t address, bool is_return, struct path *path)
{
	struct explorer *explorer = search->explorer;

	search->budget = USUAL_INSTRUCTIONS;
	bool is_found = search_once(search, address, is_return, path);
	if (is_found || search->budget > 0)
		return is_found;
	if (!is_return && !search->has_met_call && find_shortcut(explorer, address, path))
		return true;

	*search = (struct search){ .explorer = explorer, .budget = MAX_INSTRUCTIONS };
	is_found = search_once(search, address, is_return, path);
	if (is_found || search->budget > 0)
		return is_found;

	struct search again = { .explorer = explorer,
				.budget = MAX_INSTRUCTIONS,
				.skips_ahead = true };
	return search_once(&again, address, is_return, path);
}

/* The cases of an interpreter's loop may have no known way in, and no way out but the jump to the
 * next case. The rule at that jump then gives theirs. */
static bool rule_from_jump(const struct search *search, uint64_t address, struct unwind_rule *rule)
{
	const struct path *path = &search->stuck;
	struct unwind_rule at_jump = { 0 };

	return search->is_stuck && path->address != address &&
	       rule_from_anchor(search->explorer, path->address, false, TERMS_GOAL_MAY_BE_LEAF,
				&at_jump) &&
	       rule_before(path, &at_jump, rule);
}

/* What follows a call that never returns is another block, with another stack pointer. So a way
 * out that depends on such a call is checked against a way in. A cold part has none, and is
 * followed by the cold part of another function. */
static bool is_confirmed(struct explorer *explorer, uint64_t address, bool is_return,
			 const struct path *way_out, const struct unwind_rule *rule)
{
	struct unwind_rule second = { 0 };

	if (!is_doubtful(way_out))
		return true;
	if (!rule_from_anchor(explorer, address, is_return, TERMS_CERTAIN_EXIT, &second))
		return !way_out->may_be_cold;
	return second.cfa.base != rule->cfa.base || second.cfa.offset == rule->cfa.offset;
}

void machine_code_infer_rule(struct callees *callees, uint64_t address, bool is_return,
			     struct unwind_rule *rule)
{
	struct explorer explorer = { .reader.image = callees->image,
				     .callees = callees,
				     .callee_budget = MAX_INSTRUCTIONS_IN_CALLEES };
	struct search search = { .explorer = &explorer };
	struct unwind_rule found = *rule;
	struct path path;
	bool is_found;

	if (find_exit(&search, address, is_return, &path) && rule_before(&path, &frameless, &found))
		is_found = is_confirmed(&explorer, address, is_return, &path, &found);
	else
		is_found = rule_from_jump(&search, address, &found) ||
			   rule_from_anchor(&explorer, address, is_return,
					    search.has_met_call ? TERMS_GOAL_MAKES_CALLS
								: TERMS_GOAL_MAY_BE_LEAF,
					    &found);
	if (is_found) {
		*rule = found;
		rule->kind = RULE_INFERRED;
	}
}
