#include "native/arm64/paths.h"

#define MAX_OPEN_PATHS 512
#define SEEN_SLOTS 4096
#define MAX_RUN_BYTES (48UL * INSTRUCTION_BYTES)

/* stp x16, x30, [sp, #-16]!: the head of the PLT passing two words to the dynamic loader */
#define WORD_PASS_TO_LOADER 0xa9bf7bf0

enum outcome {
	GOES_ON,
	ARRIVES,
	ENDS
};

struct walker {
	struct search *search;
	VECTOR(struct path) open;
	bool has_likely_exit;
	struct path likely_exit;
	/* The instructions visited. A collision costs a repeat, which the budget bounds. */
	uint32_t seen[SEEN_SLOTS];
};

uint64_t run_start(struct code_reader *reader, uint64_t address, bool passes_branches)
{
	uint64_t start = address;

	for (; address - start < MAX_RUN_BYTES; start -= INSTRUCTION_BYTES) {
		struct instruction before = arm64_decode(reader, start - INSTRUCTION_BYTES);

		if (is_control(&before) &&
		    !(passes_branches && before.operation == OPERATION_BRANCH))
			break;
	}
	return start;
}

uint64_t run_end(struct code_reader *reader, uint64_t address)
{
	uint64_t end = address;

	for (; end - address < MAX_RUN_BYTES / 2; end += INSTRUCTION_BYTES) {
		if (arm64_decode(reader, end).operation > OPERATION_BRANCH)
			break;
	}
	return end;
}

void run_effects(struct code_reader *reader, uint64_t start, uint64_t end, struct effects *effects)
{
	effects_init(effects);
	for (uint64_t at = start; at != end; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, at);

		effects_apply(effects, &next);
	}
}

static uint32_t *seen_slot(struct walker *walker, uint64_t address)
{
	return &walker->seen[address / INSTRUCTION_BYTES % SEEN_SLOTS];
}

static void postpone(struct walker *walker, const struct path *path, uint64_t address)
{
	if (*seen_slot(walker, address) != (uint32_t)~address &&
	    walker->open.count < MAX_OPEN_PATHS && vector_push(&walker->open, *path))
		walker->open.items[walker->open.count - 1].address = address;
}

static bool take_safest(struct walker *walker, struct path *taken)
{
	struct path *safest = walker->open.items;

	if (!walker->open.count || walker->search->budget <= 0)
		return false;
	vector_for_each(path, &walker->open) {
		if (path->calls <= safest->calls)
			safest = path;
	}
	*taken = *safest;
	*safest = walker->open.items[--walker->open.count];
	return true;
}

static enum outcome leave_to(const struct search *search, struct path *path, uint8_t number)
{
	struct unwind_rule rule;

	if (search->goal || number == NO_REGISTER)
		return ENDS;
	path->pc = path->effects.registers[number];
	return effects_rule_before(&path->effects, path->pc, &rule) ? ARRIVES : ENDS;
}

/* What the instructions just before a jump through a register say about it. */
struct approach {
	bool is_stub;   /* of a PLT, or a linker's veneer */
	bool is_switch; /* the target is a sum of two registers */
	bool passes_to_loader;
	bool follows_epilogue;
};

static struct approach approach_to(struct code_reader *reader, uint64_t jump, uint8_t target)
{
	struct approach approach = { 0 };
	bool is_veneer_register = target == REGISTER_X16 || target == REGISTER_X17;
	bool has_restored = false, has_page = false;

	for (uint64_t at = run_start(reader, jump, false); at != jump; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, at);
		bool releases = (next.base == REGISTER_SP && next.writeback > 0) ||
				(next.first == REGISTER_SP && next.offset > 0);

		has_restored |=
			transfers(&next, OPERATION_LOAD, REGISTER_LR) && next.base == REGISTER_SP;
		approach.follows_epilogue |= has_restored && releases;
		approach.passes_to_loader |= next.word == WORD_PASS_TO_LOADER;
		has_page |= next.operation == OPERATION_ADDRESS && next.first == REGISTER_X16;
		if (target != NO_REGISTER && (next.written >> target & 1)) {
			approach.is_stub = is_veneer_register && has_page &&
					   next.base == REGISTER_X16 &&
					   (next.operation == OPERATION_LOAD ||
					    next.operation == OPERATION_ADD);
			approach.is_switch = (next.word & 0xff000000) == 0x8b000000;
		}
	}
	return approach;
}

/* A tail call, a switch and a computed goto can look the same. Compilers prefer x16 and x17 for the
 * first, but only the frame's absence proves it. */
static enum outcome jump_indirectly(struct walker *walker, struct path *path, uint8_t target)
{
	struct search *search = walker->search;
	struct approach approach = approach_to(search->reader, path->address, target);
	struct recovery *sp = &path->effects.registers[REGISTER_SP];

	if (approach.is_stub && approach.passes_to_loader)
		*sp = value_plus(*sp, 2L * WORD_BYTES);
	if (approach.is_stub || approach.follows_epilogue || path->is_in_epilogue)
		return leave_to(search, path, REGISTER_LR);
	if ((target == REGISTER_X16 || target == REGISTER_X17) && !approach.is_switch &&
	    !walker->has_likely_exit && is_original(*sp, REGISTER_SP) &&
	    is_original(path->effects.registers[REGISTER_LR], REGISTER_LR) &&
	    leave_to(search, path, REGISTER_LR) == ARRIVES) {
		walker->likely_exit = *path;
		walker->has_likely_exit = true;
	}
	if (!search->is_stuck)
		search->stuck = *path;
	search->is_stuck = true;
	return ENDS;
}

static bool holds_original_lr(const struct effects *effects)
{
	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++) {
		if (is_original(effects->registers[i], REGISTER_LR))
			return true;
	}
	return effects_place_of(effects, REGISTER_LR).kind == RECOVER_SUM;
}

static bool uses_unsaved(const struct effects *effects, uint8_t number)
{
	return number >= REGISTER_X19 && number < REGISTER_FP &&
	       is_original(effects->registers[number], number) &&
	       effects_place_of(effects, number).kind != RECOVER_SUM;
}

static void apply(struct search *search, struct path *path, const struct instruction *next)
{
	struct recovery *registers = path->effects.registers;
	struct recovery sp = registers[REGISTER_SP];
	bool had_lr = is_original(registers[REGISTER_LR], REGISTER_LR);

	search->has_seen_frame_pointer |=
		uses_frame_pointer(next) && is_original(registers[REGISTER_FP], REGISTER_FP);
	search->has_seen_saved_register |=
		uses_unsaved(&path->effects, next->base) ||
		(next->written && next->base != REGISTER_X0 &&
		 uses_unsaved(&path->effects, __builtin_ctz(next->written)));
	effects_apply(&path->effects, next);
	/* longjmp has no frame either, but loads x30 from its argument. */
	if (had_lr &&
	    (next->written >> REGISTER_LR & 1 ? next->base != REGISTER_X0 : is_call(next)))
		search->has_seen_frame |= !holds_original_lr(&path->effects);

	if (sets_frame_pointer(next) && !path->calls && !search->has_set_frame_pointer) {
		search->to_frame = *path;
		search->has_set_frame_pointer = true;
	}

	/* V8's functions remove their arguments, whose number is in a register. */
	if (search->reader->memory && path->is_in_epilogue &&
	    next->operation == OPERATION_ADD_REGISTER && next->offset > 0 &&
	    registers[REGISTER_SP].kind != RECOVER_SUM) {
		registers[REGISTER_SP] = sp;
		path->has_lost_sp = true;
	}
	if (is_call(next))
		path->is_in_epilogue = false;
	else if (!is_same(sp, registers[REGISTER_SP]))
		path->is_in_epilogue = registers[REGISTER_SP].base == sp.base &&
				       registers[REGISTER_SP].offset > sp.offset &&
				       registers[REGISTER_LR].kind == RECOVER_AT_SUM &&
				       registers[REGISTER_LR].base == sp.base;
}

/* What follows a call is left for later, since the call may never return. */
static enum outcome call(struct walker *walker, struct path *path, const struct instruction *next)
{
	path->calls++;
	path->callee = next->operation == OPERATION_CALL ? next->target : 0;
	if (walker->search->goal_is_return && path->address == walker->search->goal)
		return ARRIVES;
	if (!walker->search->is_certain ||
	    effects_place_of(&path->effects, REGISTER_LR).kind == RECOVER_SUM)
		postpone(walker, path, path->address);
	return ENDS;
}

static enum outcome execute(struct walker *walker, struct path *path,
			    const struct instruction *next)
{
	struct search *search = walker->search;

	if (next->operation == OPERATION_RETURN)
		return leave_to(search, path, next->base);
	if (next->operation == OPERATION_JUMP_REGISTER)
		return jump_indirectly(walker, path, next->base);
	if (next->operation == OPERATION_TRAP ||
	    (transfers(next, OPERATION_STORE, REGISTER_LR) &&
	     path->effects.registers[REGISTER_LR].kind == VALUE_SPENT))
		return ENDS;

	path->address += INSTRUCTION_BYTES;
	apply(search, path, next);
	if (is_call(next))
		return call(walker, path, next);
	if (next->operation == OPERATION_JUMP ||
	    (next->operation == OPERATION_BRANCH && search->skips_ahead &&
	     next->target > path->address))
		path->address = next->target;
	else if (next->operation == OPERATION_BRANCH)
		postpone(walker, path, next->target);
	return GOES_ON;
}

static bool follow(struct walker *walker, struct path *path)
{
	struct search *search = walker->search;
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON) {
		uint32_t *slot = seen_slot(walker, path->address);

		if (search->goal && path->address == search->goal && !search->goal_is_return)
			return true;
		if (*slot == (uint32_t)~path->address || search->budget-- <= 0)
			return false;
		*slot = ~path->address;

		struct instruction next = arm64_decode(search->reader, path->address);
		outcome = execute(walker, path, &next);
	}
	return outcome == ARRIVES;
}

/* The size of a large frame is put in a register before it is added. */
static void look_back(struct code_reader *reader, struct path *path)
{
	struct effects before;

	path->is_in_epilogue = approach_to(reader, path->address, NO_REGISTER).follows_epilogue;
	run_effects(reader, run_start(reader, path->address, false), path->address, &before);
	for (size_t i = REGISTER_X12; i <= REGISTER_X17; i++) {
		if (before.registers[i].kind == VALUE_CONSTANT)
			path->effects.registers[i] = before.registers[i];
	}
}

bool search_from(struct search *search, uint64_t start, bool is_return, struct path *path)
{
	struct walker walker = { .search = search };
	bool is_found;

	*path = (struct path){ .address = start };
	effects_init(&path->effects);
	if (is_return) {
		effects_apply(&path->effects, &(struct instruction){ .operation = OPERATION_CALL });
		path->calls = 1;
		search->has_seen_frame = true;
	} else if (!search->goal) {
		look_back(search->reader, path);
	}
	while (!(is_found = follow(&walker, path)) && take_safest(&walker, path))
		continue;
	vector_free(&walker.open);
	if (is_found || !walker.has_likely_exit || search->has_seen_frame || search->is_certain ||
	    search->budget <= 0)
		return is_found;
	*path = walker.likely_exit;
	return true;
}
