/* Unwind rules for code without tables, such as all of musl.
 *
 * Whichever way a function takes from here to its `ret`, it must undo its frame on the way, so the
 * effects of any one such path are the rule. A function that never returns is followed from its
 * start instead. */

#include "native/unwind/machine_code.h"
#include "native/x86_64/effects.h"

/* OpenBLAS's hand-written matrix products are over 5,000 instructions long. */
#define MAX_INSTRUCTIONS 16384
#define MAX_OPEN_PATHS 64
#define SEEN_SLOTS 1024
#define MAX_FUNCTION_REACH 1024

struct path {
	uint64_t address;
	struct effects effects;
	int calls;
	struct recovery sp_at_call; /* the highest; zeroed if there was no call */
};

struct search {
	struct code_reader reader;
	uint64_t goal; /* an address to reach, or 0 to reach the function's exit */
	int budget;
	bool skips_ahead; /* takes every forward branch */
	struct path open[MAX_OPEN_PATHS];
	size_t open_count;
	/* Branch targets. A collision costs a repeat, which the budget bounds. */
	uint64_t seen[SEEN_SLOTS];
};

static bool is_first_visit(struct search *search, uint64_t address)
{
	uint64_t *slot = &search->seen[address % SEEN_SLOTS];
	bool is_first = *slot != address;

	*slot = address;
	return is_first;
}

static bool postpone(struct search *search, const struct path *path)
{
	if (search->open_count == MAX_OPEN_PATHS)
		return false;
	search->open[search->open_count++] = *path;
	return true;
}

static void branch(struct search *search, const struct path *path, uint64_t target)
{
	if (is_first_visit(search, target) && postpone(search, path))
		search->open[search->open_count - 1].address = target;
}

/* Each call on a path is a risk, since it may be one that never returns. */
static struct path take_safest(struct search *search)
{
	struct path *safest = search->open;

	for (struct path *path = search->open; path < search->open + search->open_count; path++) {
		if (path->calls <= safest->calls)
			safest = path;
	}

	struct path taken = *safest;
	*safest = search->open[--search->open_count];
	return taken;
}

/* A call that never returns is followed by unrelated code, often the next function. That shows in
 * the stack pointer: it is aligned at every call of one function, and one word off at its exit. */
static bool note_call(struct path *path)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];
	struct recovery *highest = &path->sp_at_call;

	path->calls++;
	if (sp.kind != RECOVER_SUM)
		return true;
	if (highest->kind != RECOVER_SUM || highest->base != sp.base) {
		*highest = sp;
		return true;
	}

	bool is_aligned = (sp.offset - highest->offset) % STACK_ALIGNMENT == 0;
	highest->offset = MAX(highest->offset, sp.offset);
	return is_aligned;
}

static bool is_true_exit(const struct path *path)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];
	struct recovery at_call = path->sp_at_call;
	struct recovery top = effects_stack_top(&path->effects);
	/* vfork keeps its return address in a register, and pushes it back. */
	int lowest = top.kind == RECOVER_SUM && !path->calls ? -WORD_BYTES : 0;

	if (sp.kind != RECOVER_SUM || (sp.base == REGISTER_SP && sp.offset < lowest) ||
	    top.kind == RECOVER_UNDEFINED)
		return false;
	if (at_call.kind != RECOVER_SUM || at_call.base != sp.base)
		return true;
	return sp.offset > at_call.offset &&
	       (sp.offset - at_call.offset) % STACK_ALIGNMENT == WORD_BYTES;
}

/* A jump through a global pointer, as in a PLT, is a tail call. Other indirect jumps may be a
 * switch, and say nothing. */
static bool leaves_function(const struct instruction *instruction)
{
	const ZydisDecodedOperand *target = &instruction->operands[0];

	return instruction->info.mnemonic == ZYDIS_MNEMONIC_RET ||
	       (instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP &&
		target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		target->mem.base == ZYDIS_REGISTER_RIP);
}

static bool falls_through(const struct instruction *instruction)
{
	switch (instruction->info.mnemonic) {
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
		return false;
	default:
		return true;
	}
}

static bool is_direct_jump(const struct instruction *instruction)
{
	ZydisInstructionCategory category = instruction->info.meta.category;

	return (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
	       instruction->info.raw.imm[0].is_relative;
}

/* Goes straight ahead, noting the branches for later. True if the path arrives. */
static bool follow(struct search *search, struct path *path)
{
	struct instruction next;

	while (search->budget-- > 0 && x86_64_decode(&search->reader, path->address, &next)) {
		if (leaves_function(&next))
			return !search->goal && is_true_exit(path);
		if (next.info.mnemonic == ZYDIS_MNEMONIC_CALL && !note_call(path))
			return false;
		effects_apply(&path->effects, &next);
		path->address += next.info.length;
		if (is_direct_jump(&next)) {
			uint64_t target = path->address + next.info.raw.imm[0].value.u;

			if (search->skips_ahead && target > path->address) {
				path->address = target;
				continue;
			}
			branch(search, path, target);
		}
		if (!falls_through(&next))
			return false;
		if (search->goal && path->address == search->goal)
			return true;
		if (next.info.mnemonic == ZYDIS_MNEMONIC_CALL && postpone(search, path))
			return false;
	}
	return false;
}

static bool find_path(struct search *search, uint64_t start, bool is_after_call, struct path *path)
{
	*path = (struct path){ .address = start };
	effects_init(&path->effects);
	if (is_after_call)
		path->sp_at_call = path->effects.registers[REGISTER_SP];
	search->open_count = 0;
	memset(search->seen, 0, sizeof(search->seen));

	while (!follow(search, path)) {
		if (!search->open_count)
			return false;
		*path = take_safest(search);
	}
	return true;
}

static bool is_original(struct recovery value, size_t number)
{
	return value.kind == RECOVER_SUM && value.base == number && value.offset == 0;
}

/* Puts a stack slot in terms of the CFA, as a table would have it. */
static struct recovery relative_to(struct recovery cfa, struct recovery value)
{
	if (value.kind == RECOVER_AT_SUM && value.base == cfa.base)
		return recover_at(BASE_CFA, value.offset - cfa.offset);
	return value;
}

static void rule_from_exit(const struct effects *effects, struct unwind_rule *rule)
{
	struct recovery sp = effects->registers[REGISTER_SP];

	rule->cfa = recover_sum(sp.base, sp.offset + WORD_BYTES);
	rule->registers[REGISTER_PC] = relative_to(rule->cfa, effects_stack_top(effects));
	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++) {
		if (is_callee_saved(i) && !is_original(effects->registers[i], i))
			rule->registers[i] = relative_to(rule->cfa, effects->registers[i]);
	}
}

/* Where a register's value on entry is now. */
static struct recovery find_saved(const struct effects *effects, size_t number)
{
	for (size_t i = 0; i < effects->pushed_count; i++) {
		const struct pushed_value *pushed = &effects->pushed[i];

		if (is_original(pushed->value, number) && pushed->place.base == REGISTER_SP)
			return recover_at(BASE_CFA, pushed->place.offset - WORD_BYTES);
	}
	return (struct recovery){ .kind = is_original(effects->registers[number], number)
						  ? RECOVER_UNCHANGED
						  : RECOVER_UNDEFINED };
}

static bool is_below_entry(struct recovery value)
{
	return value.kind == RECOVER_SUM && value.base == REGISTER_SP && value.offset < 0;
}

/* False unless the effects are those of a whole prologue. A start that was mistakenly taken from
 * inside the function leaves the call misaligned. */
static bool rule_from_entry(const struct effects *effects, struct unwind_rule *rule)
{
	struct recovery sp = effects->registers[REGISTER_SP];
	struct recovery fp = effects->registers[REGISTER_FP];

	if (is_below_entry(fp) && fp.offset == -WORD_BYTES)
		rule->cfa = recover_sum(REGISTER_FP, 2 * WORD_BYTES);
	else if (is_below_entry(sp) && -sp.offset % STACK_ALIGNMENT == WORD_BYTES)
		rule->cfa = recover_sum(REGISTER_SP, WORD_BYTES - sp.offset);
	else
		return false;

	rule->registers[REGISTER_PC] = recover_at(BASE_CFA, -WORD_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++) {
		if (is_callee_saved(i))
			rule->registers[i] = find_saved(effects, i);
	}
	return true;
}

/* Marks the places at which padding or a function ends, by their distance from the goal. Decoding
 * starts blindly, but falls into step within a few instructions; false if it misses the goal. */
static bool mark_boundaries(struct search *search, bool is_boundary[MAX_FUNCTION_REACH])
{
	struct instruction last;
	int distance = MAX_FUNCTION_REACH;

	while (distance > 0) {
		bool is_valid = x86_64_decode(&search->reader, search->goal - distance, &last);

		distance -= is_valid ? last.info.length : 1;
		if (distance > 0)
			is_boundary[distance] = !is_valid || !falls_through(&last) ||
						last.info.mnemonic == ZYDIS_MNEMONIC_NOP ||
						last.info.mnemonic == ZYDIS_MNEMONIC_CALL;
	}
	return distance == 0;
}

static bool infer_from_entry(struct search *search, uint64_t address, struct unwind_rule *rule)
{
	bool is_boundary[MAX_FUNCTION_REACH] = { 0 };
	struct path path;

	search->goal = address;
	search->budget = MAX_INSTRUCTIONS;
	if (!mark_boundaries(search, is_boundary))
		return false;
	for (size_t distance = 1; distance < MAX_FUNCTION_REACH && search->budget > 0; distance++) {
		if (is_boundary[distance] && find_path(search, address - distance, false, &path) &&
		    rule_from_entry(&path.effects, rule))
			return true;
	}
	return false;
}

static bool find_exit(struct search *search, uint64_t address, bool is_return, struct path *path)
{
	if (find_path(search, address, is_return, path))
		return true;
	if (search->budget > 0)
		return false;
	/* Unrolled assembly, as in OpenBLAS, is too long to go through, but can be jumped over. */
	search->budget = MAX_INSTRUCTIONS;
	search->skips_ahead = true;

	bool is_found = find_path(search, address, is_return, path);
	search->skips_ahead = false;
	return is_found;
}

void machine_code_infer_rule(const struct image *image, uint64_t address, bool is_return,
			     struct unwind_rule *rule)
{
	struct search search = { .reader.image = image, .budget = MAX_INSTRUCTIONS };
	struct path path;

	if (find_exit(&search, address, is_return, &path))
		rule_from_exit(&path.effects, rule);
	else if (!is_return || !infer_from_entry(&search, address, rule))
		return;
	rule->kind = RULE_INFERRED;
}
