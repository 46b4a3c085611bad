#include "native/x86_64/paths.h"

#define MAX_OPEN_PATHS 1024
#define CASE_REACH 0x10000UL
#define LONG_JUMP_BITS 32
#define MAX_CALLEE_DEPTH 5
#define MAX_CALLEE_INSTRUCTIONS 4096

#define DIRECT_CALL "\xe8"
#define PUSH_THROUGH_RIP "\xff\x35"
#define COMPARE_SP_WITH_R11 "\x4c\x39\xdc"

enum outcome {
	GOES_ON,
	ARRIVES,
	ENDS
};

static bool has_seen(const struct search *search, uint64_t address)
{
	return search->seen[address % SEEN_SLOTS] == (uint32_t)~address;
}

static void postpone(struct search *search, const struct path *path, uint64_t address)
{
	if (!path->is_in_call && has_seen(search, address))
		return;
	if (search->open.count < MAX_OPEN_PATHS && vector_push(&search->open, *path))
		search->open.items[search->open.count - 1].address = address;
	else
		search->is_incomplete = true;
}

static void take_safest(struct search *search, struct path *taken)
{
	struct path *safest = search->open.items;

	vector_for_each(path, &search->open) {
		if (path->doubtful_calls <= safest->doubtful_calls)
			safest = path;
	}
	*taken = *safest;
	*safest = search->open.items[--search->open.count];
}

/* If `opcode` and a 32-bit distance end at `end`, the address that they refer to; otherwise 0. */
static uint64_t target_before(const struct search *search, uint64_t end, const char *opcode)
{
	size_t length = strlen(opcode);
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	int32_t distance;
	size_t size = length + sizeof(distance);

	if (!image_read(search->explorer->reader.image, end - size, bytes, size) ||
	    memcmp(bytes, opcode, length) != 0)
		return 0;
	memcpy(&distance, bytes + length, sizeof(distance));
	return end + distance;
}

static bool may_call(struct search *search, uint64_t function)
{
	struct path path;

	search->aim = AIM_CALL;
	return search_from(search, function, false, &path) || search->budget <= 0;
}

static enum callee judge_callee(const struct search *search, uint64_t callee)
{
	struct explorer *explorer = search->explorer;
	enum callee verdict = callee ? callees_recall(explorer->callees, callee) : CALLEE_UNKNOWN;
	struct path path;

	if (verdict != CALLEE_UNJUDGED)
		return verdict;
	if (search->depth == MAX_CALLEE_DEPTH || explorer->callee_budget <= 0)
		return CALLEE_UNKNOWN;

	struct search inner = { .explorer = explorer,
				.budget = MAX_CALLEE_INSTRUCTIONS,
				.depth = search->depth + 1 };
	/* A recursive call finds this verdict. */
	callees_remember(explorer->callees, callee, CALLEE_UNKNOWN);
	if (!search_from(&inner, callee, false, &path))
		verdict = inner.is_incomplete ? CALLEE_UNKNOWN : CALLEE_NEVER_RETURNS;
	else if (path.ends_in_return && !path.doubtful_calls)
		verdict = inner.has_met_call || may_call(&inner, callee) ? CALLEE_CAN_RETURN
									 : CALLEE_IS_LEAF;
	else if (!inner.has_met_call && callees_is_fatal_import(explorer->callees, callee))
		verdict = CALLEE_NEVER_RETURNS;
	else
		verdict = CALLEE_UNKNOWN;
	search_finish(&inner);
	explorer->callee_budget -= MAX_CALLEE_INSTRUCTIONS - inner.budget;
	callees_remember(explorer->callees, callee, verdict);
	return verdict;
}

/* The stack pointer is aligned at every call of one function, so a call at which it is not
 * belongs to the next function. */
static bool note_alignment(struct path *path)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];
	struct recovery *highest = &path->sp_at_call;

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

static bool could_begin_function(struct search *search, uint64_t address)
{
	struct instruction next;

	return address % STACK_ALIGNMENT == 0 ||
	       !x86_64_decode(&search->explorer->reader, address, &next) ||
	       next.info.mnemonic == ZYDIS_MNEMONIC_NOP;
}

static bool is_as_at_call(const struct path *path)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];

	return memcmp(&sp, &path->sp_at_call, sizeof(sp)) == 0;
}

/* False if the code after the call is not where the thread goes on. */
static bool pass_call(struct search *search, struct path *path)
{
	enum callee callee = judge_callee(search, path->callee);
	bool may_stray = callee != CALLEE_IS_LEAF && could_begin_function(search, path->address);

	path->is_in_call = false;
	/* GCC does not align the stack for a callee that it knows to have no need of that. */
	if (callee == CALLEE_IS_LEAF || (callee == CALLEE_CAN_RETURN && !may_stray)) {
		path->doubtful_calls--;
		path->may_have_strayed &= !is_as_at_call(path);
		return true;
	}
	if (search->aim == AIM_PROLOGUE) {
		search->has_seen_frame = true;
		return false;
	}
	path->may_have_strayed = may_stray;
	path->has_passed_unknown |= callee == CALLEE_UNKNOWN;
	return callee != CALLEE_NEVER_RETURNS && note_alignment(path);
}

bool path_fits_frame(const struct path *path, struct recovery cfa)
{
	struct recovery at_call = path->sp_at_call;

	if (at_call.kind != RECOVER_SUM || at_call.base != cfa.base)
		return true;
	return cfa.offset > at_call.offset && (cfa.offset - at_call.offset) % STACK_ALIGNMENT == 0;
}

static enum outcome leave_function(const struct search *search, const struct path *path)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];
	struct recovery top = effects_load(&path->effects, sp);
	/* vfork and sigsetjmp keep their return address elsewhere, and push it back. */
	bool is_pushed_back = top.kind == RECOVER_SUM || top.base != REGISTER_SP;
	int lowest = is_pushed_back && !path->doubtful_calls ? -WORD_BYTES : 0;

	if (search->aim != AIM_EXIT || sp.kind != RECOVER_SUM || top.kind == RECOVER_UNDEFINED ||
	    (sp.base == REGISTER_SP && sp.offset < lowest))
		return ENDS;
	return path_fits_frame(path, recover_sum(sp.base, sp.offset + WORD_BYTES)) ? ARRIVES : ENDS;
}

/* A jump through a global pointer, as in a PLT, is a tail call. The one into the dynamic loader,
 * for lazy binding, passes two words on the stack: the second comes from the slot before its own.
 */
static enum outcome jump_through_global(const struct search *search, struct path *path,
					const struct instruction *jump)
{
	uint64_t slot = path->address + jump->info.length + jump->operands[0].mem.disp.value;
	uint64_t pushed = target_before(search, path->address, PUSH_THROUGH_RIP);

	if (pushed && pushed + WORD_BYTES == slot)
		effects_release(&path->effects, 2 * WORD_BYTES);
	return leave_function(search, path);
}

static void branch_to_cases(struct search *search, struct path *path,
			    const struct jump_table *table)
{
	/* Past the end of a table of addresses come those of other functions. They would pass for a
	 * way out, but do not lead to a goal in this one. */
	bool reads_on = search->goal && table->count && !table->is_checked && !table->is_relative;
	uint32_t count = reads_on ? MAX_CASES : table->count;
	uint64_t target, previous = 0;

	path->dispatch.case_count = 0;
	for (uint32_t i = 0; i < count && search->budget-- > 0; i++) {
		if (!jump_table_case(table, search->explorer->reader.image, i, &target) ||
		    (i >= table->count && target - path->address + CASE_REACH > 2 * CASE_REACH))
			return;
		if (target != previous)
			postpone(search, path, target);
		previous = target;
	}
}

static enum outcome jump_indirectly(struct search *search, struct path *path,
				    const struct instruction *jump)
{
	const ZydisDecodedOperand *target = &jump->operands[0];
	struct recovery sp = path->effects.registers[REGISTER_SP];
	struct jump_table table;
	bool has_table = dispatch_table(&path->dispatch, jump, &table);

	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP)
		return jump_through_global(search, path, jump);
	if (path->is_in_epilogue && !table.is_relative && leave_function(search, path) == ARRIVES)
		return ARRIVES;
	/* longjmp has no frame, and takes a new stack pointer from its argument. */
	if (search->aim == AIM_PROLOGUE && sp.kind == RECOVER_AT_SUM && sp.base == REGISTER_RDI)
		return ARRIVES;
	if (!has_table || !table.is_checked) {
		if (!search->is_stuck)
			search->stuck = *path;
		search->is_stuck = search->is_incomplete = true;
	}
	if (has_table)
		branch_to_cases(search, path, &table);
	return ENDS;
}

/* A large frame may be made a page at a time, in a loop that ends when the stack pointer has
 * reached r11. */
static bool ends_stack_probe(const struct search *search, const struct instruction *branch,
			     uint64_t start)
{
	char bytes[sizeof(COMPARE_SP_WITH_R11) - 1];

	return branch->info.mnemonic == ZYDIS_MNEMONIC_JNZ && branch->info.raw.imm[0].value.s < 0 &&
	       image_read(search->explorer->reader.image, start - sizeof(bytes), bytes,
			  sizeof(bytes)) &&
	       memcmp(bytes, COMPARE_SP_WITH_R11, sizeof(bytes)) == 0;
}

/* Goes straight ahead where there is a choice, and leaves the other way for later. */
static void jump_directly(struct search *search, struct path *path, const struct instruction *jump)
{
	uint64_t target = path->address + jump->info.raw.imm[0].value.u;
	struct recovery *registers = path->effects.registers;

	path->is_in_epilogue = false;
	if (jump->info.mnemonic == ZYDIS_MNEMONIC_JMP) {
		path->may_be_cold |= path->has_passed_unknown && target > path->address &&
				     jump->info.raw.imm[0].size == LONG_JUMP_BITS;
		path->address = target;
		return;
	}
	dispatch_branch(&path->dispatch, jump, true);
	if (search->skips_ahead && target > path->address) {
		path->address = target;
		return;
	}
	postpone(search, path, target);
	dispatch_branch(&path->dispatch, jump, false);
	if (ends_stack_probe(search, jump, path->address - jump->info.length))
		registers[REGISTER_SP] = registers[REGISTER_R11];
}

static bool is_first_word_of_frame(struct recovery place)
{
	return place.kind == RECOVER_SUM && place.base == REGISTER_SP &&
	       place.offset == -WORD_BYTES;
}

static enum outcome call(struct search *search, struct path *path, const struct instruction *call)
{
	struct recovery sp = path->effects.registers[REGISTER_SP];

	search->has_met_call = true;
	if (search->aim == AIM_CALL && (!search->goal || path->address == search->goal))
		return ARRIVES;
	/* Between two calls the stack moves by a multiple of its alignment. From a function's
	 * start to a call, it moves by one word more. */
	if (search->aim == AIM_PROLOGUE && sp.kind == RECOVER_SUM && sp.base == REGISTER_SP &&
	    -sp.offset % STACK_ALIGNMENT == WORD_BYTES)
		return ARRIVES;
	path->callee = call->info.raw.imm[0].is_relative
			       ? path->address + call->info.raw.imm[0].value.u
			       : 0;
	path->is_in_call = true;
	path->is_in_epilogue = false;
	path->doubtful_calls++;
	postpone(search, path, path->address);
	return ENDS;
}

static enum outcome watch_prologue(struct search *search, const struct effects *effects)
{
	const struct stored_value *first = &effects->stored[0];

	if (!effects->stored_count || !is_first_word_of_frame(first->place) ||
	    !is_original(first->value, first->value.base) || !is_callee_saved(first->value.base))
		return GOES_ON;
	search->has_seen_save = true;
	return first->value.base == REGISTER_FP &&
			       is_first_word_of_frame(effects->registers[REGISTER_FP])
		       ? ARRIVES
		       : GOES_ON;
}

static bool shrinks_stack(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
	       (mnemonic == ZYDIS_MNEMONIC_ADD &&
		(written_registers(instruction) >> REGISTER_SP & 1));
}

static enum outcome execute(struct search *search, struct path *path,
			    const struct instruction *next)
{
	ZydisMnemonic mnemonic = next->info.mnemonic;
	bool is_relative = next->info.raw.imm[0].is_relative;

	path->ends_in_return = mnemonic == ZYDIS_MNEMONIC_RET;
	if (path->ends_in_return)
		return leave_function(search, path);
	if (mnemonic == ZYDIS_MNEMONIC_JMP && !is_relative)
		return jump_indirectly(search, path, next);

	path->address += next->info.length;
	path->is_in_epilogue |= shrinks_stack(next);
	effects_apply(&path->effects, next);
	dispatch_apply(&path->dispatch, next, path->address);
	if (mnemonic == ZYDIS_MNEMONIC_CALL)
		return call(search, path, next);
	if (is_relative)
		jump_directly(search, path, next);
	else if (!x86_64_falls_through(next))
		return ENDS;
	return search->aim == AIM_PROLOGUE ? watch_prologue(search, &path->effects) : GOES_ON;
}

static bool follow(struct search *search, struct path *path)
{
	enum outcome outcome = !path->is_in_call || pass_call(search, path) ? GOES_ON : ENDS;
	struct instruction next;

	while (outcome == GOES_ON) {
		if (search->aim == AIM_INSTRUCTION && path->address == search->goal)
			return true;
		if (has_seen(search, path->address))
			return false;
		search->seen[path->address % SEEN_SLOTS] = ~path->address;
		if (search->budget-- <= 0 ||
		    !x86_64_decode(&search->explorer->reader, path->address, &next)) {
			search->is_incomplete = true;
			return false;
		}
		outcome = execute(search, path, &next);
	}
	return outcome == ARRIVES;
}

bool search_from(struct search *search, uint64_t start, bool is_return, struct path *path)
{
	*path = (struct path){ .address = start,
			       .callee = is_return ? target_before(search, start, DIRECT_CALL) : 0,
			       .doubtful_calls = is_return,
			       .is_in_call = is_return };
	effects_init(&path->effects);
	search->open.count = 0;

	while (!follow(search, path)) {
		if (search->has_seen_frame)
			return false;
		if (search->budget <= 0)
			search->is_incomplete = true;
		/* In a function without calls, the only sign of a prologue is a saved register. */
		if (search->budget <= 0 || !search->open.count)
			return search->has_seen_save;
		take_safest(search, path);
	}
	memset(search->seen, 0, sizeof(search->seen));
	return true;
}

void search_finish(struct search *search)
{
	vector_free(&search->open);
}
