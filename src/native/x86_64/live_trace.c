/* Unwind rules for code that is read from a running process, as a JIT compiler's is.
 *
 * As in a file, the way to the function's exit gives the rule. But such code follows its own
 * conventions, has data in between, and leaves through jumps that cannot be followed. So the trace
 * also gathers lesser signs, which the unwinder checks against the stack. */

#include "base/vector.h"
#include "native/unwind/machine_code.h"
#include "native/x86_64/effects.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_OPEN_WAYS 256
#define SEEN_SLOTS 4096
#define LOOK_BACK_BYTES 96
/* Decoding that starts blindly falls into step within a few instructions. */
#define RUN_UP_BYTES 64

struct way {
	uint64_t address;
	struct effects effects;
	int calls;
	struct recovery sp_at_call; /* the first one */
	/* What the latest instruction did. */
	bool has_restored_fp;
	bool has_added;
};

struct trace {
	struct code_reader reader;
	struct live_rule *found;
	int budget;
	VECTOR(struct way) open;
	uint32_t seen[SEEN_SLOTS];
};

static struct recovery plus_words(struct recovery place, int words)
{
	return recover_sum(place.base, place.offset + words * WORD_BYTES);
}

static bool is_on_stack(struct recovery place)
{
	return place.kind == RECOVER_SUM && place.base == REGISTER_SP;
}

/* The rule if the way has come to where the return address is on top of the stack. */
static struct unwind_rule rule_without_frame(const struct effects *effects)
{
	struct recovery sp = effects->registers[REGISTER_SP];
	struct unwind_rule rule = unwind_rule_of(plus_words(sp, 1), effects_load(effects, sp),
						 effects->registers[REGISTER_FP]);

	for (size_t i = 0; i < REGISTER_PC; i++) {
		if (is_callee_saved(i))
			rule.registers[i] = effects->registers[i];
	}
	if (rule.registers[REGISTER_PC].kind == RECOVER_UNDEFINED)
		rule.kind = RULE_MISSING;
	return rule;
}

/* What follows a call that never returns may be the start of another function. Its return then
 * comes one word off the stack's alignment. */
static bool fits_calls(const struct way *way, struct recovery cfa)
{
	int size = cfa.offset - way->sp_at_call.offset;

	if (!way->calls || cfa.base == REGISTER_FP)
		return true;
	return way->sp_at_call.kind == RECOVER_SUM && way->sp_at_call.base == cfa.base &&
	       size > 0 && size % STACK_ALIGNMENT == 0;
}

static bool note_exit(struct live_rule *found, const struct way *way, bool moves_sp)
{
	struct unwind_rule rule = rule_without_frame(&way->effects);

	if (rule.kind == RULE_MISSING)
		return false;

	bool fits = fits_calls(way, rule.cfa);
	if (rule.cfa.base == REGISTER_SP && (fits || found->frame_size <= WORD_BYTES))
		found->frame_size = rule.cfa.offset;
	if (!fits)
		return false;
	/* V8 has a function that builds its caller's frame, and so returns with more on the stack.
	 * Until it has set the frame pointer, no rule leads to a caller that can be left in turn.
	 */
	if (!way->calls && is_on_stack(rule.registers[REGISTER_FP])) {
		*found = (struct live_rule){ 0 };
		return true;
	}
	if (rule.cfa.base == REGISTER_SP && rule.cfa.offset < 0) {
		rule.cfa.offset = 0;
		moves_sp = true;
	}
	found->by_exit = rule;
	found->exit_passes_calls = way->calls;
	found->exit_moves_sp = moves_sp;
	return true;
}

/* A switch jumps by way of an index, or of a sum. */
static void note_indirect_jump(struct live_rule *found, const struct way *way,
			       const ZydisDecodedOperand *target)
{
	bool may_be_switch = target->type == ZYDIS_OPERAND_TYPE_MEMORY
				     ? target->mem.index != ZYDIS_REGISTER_NONE
				     : way->has_added;

	if (way->calls || may_be_switch || found->by_entry.kind != RULE_MISSING)
		return;
	found->by_entry = rule_without_frame(&way->effects);
	found->entry_may_be_goto =
		found->by_entry.kind != RULE_MISSING && target->type == ZYDIS_OPERAND_TYPE_REGISTER;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/* Whether the instruction reaches below rbp, or takes a frame down by it. */
static bool treats_rbp_as_frame(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	bool is_move = instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV;

	for (size_t i = 0; i < instruction->info.operand_count_visible; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operands[i].mem.base != ZYDIS_REGISTER_RBP)
			continue;
		return operands[i].mem.disp.value < 0 ||
		       (!operands[i].mem.disp.value && is_move &&
			is_register(&operands[0], ZYDIS_REGISTER_RBP));
	}
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_LEAVE ||
	       (is_move && is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
		is_register(&operands[1], ZYDIS_REGISTER_RBP));
}

/* A stub that saves all registers loads rbp from its frame before it uses it. */
static void note_frame_use(struct live_rule *found, const struct way *way)
{
	struct recovery fp = way->effects.registers[REGISTER_FP];
	bool is_reloaded = fp.kind == RECOVER_AT_SUM && fp.base == REGISTER_SP;

	if (!is_original(fp, REGISTER_FP) && !(is_reloaded && !found->frame_pointer.kind))
		return;
	found->frame_pointer = fp;
	found->may_precede_frame &= way->calls > 0;
}

/* Whatever register holds a return address is pushed, stored on the stack or jumped to. */
static void note_register_use(struct live_rule *found, const struct way *way,
			      const struct instruction *next)
{
	ZydisMnemonic mnemonic = next->info.mnemonic;
	const ZydisDecodedOperand *source = next->operands;

	if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    source->mem.base == ZYDIS_REGISTER_RSP)
		source++;
	else if (mnemonic != ZYDIS_MNEMONIC_PUSH && mnemonic != ZYDIS_MNEMONIC_JMP)
		return;

	int number = source->type == ZYDIS_OPERAND_TYPE_REGISTER
			     ? enclosing_register(source->reg.value)
			     : NO_REGISTER;
	if (!way->calls && number != NO_REGISTER &&
	    way->effects.registers[number].kind == RECOVER_SUM)
		found->idle_registers &= ~(1U << way->effects.registers[number].base);
}

static void note_prologue(struct live_rule *found, const struct way *way)
{
	const struct effects *effects = &way->effects;
	struct recovery fp = effects->registers[REGISTER_FP];

	if (!way->calls && is_on_stack(fp) && found->by_entry.kind == RULE_MISSING)
		found->by_entry =
			unwind_rule_of(plus_words(fp, 2), effects_load(effects, plus_words(fp, 1)),
				       effects_load(effects, fp));
}

static void postpone(struct trace *trace, const struct way *way, uint64_t address)
{
	if (trace->open.count < MAX_OPEN_WAYS && vector_push(&trace->open, *way))
		trace->open.items[trace->open.count - 1].address = address;
}

static void pass_call(struct trace *trace, struct way *way)
{
	if (!way->calls++)
		way->sp_at_call = way->effects.registers[REGISTER_SP];
	postpone(trace, way, way->address);
}

static bool restores_fp(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	return (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE) &&
	       (written_registers(instruction) >> REGISTER_FP & 1);
}

/* Memory that holds no code yet decodes as `add %al, (%rax)`. */
static bool is_zeroes(const struct instruction *instruction)
{
	return instruction->info.length == 2 && !instruction->info.opcode &&
	       instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD;
}

/* Gives the next instruction, unless it has been visited. A collision costs a repeat. */
static bool visit(struct trace *trace, uint64_t address, struct instruction *next)
{
	uint32_t *slot = &trace->seen[address % SEEN_SLOTS];

	if (*slot == (uint32_t)~address)
		return false;
	*slot = ~address;
	return trace->budget-- > 0 && x86_64_decode(&trace->reader, address, next) &&
	       !is_zeroes(next);
}

/* True if the way leads to an exit. Branches, and what follows a call, are left for later. */
static bool follow(struct trace *trace, struct way *way)
{
	struct instruction next;

	while (visit(trace, way->address, &next)) {
		ZydisMnemonic mnemonic = next.info.mnemonic;
		bool is_tail_call = mnemonic == ZYDIS_MNEMONIC_JMP && way->has_restored_fp;

		if (mnemonic == ZYDIS_MNEMONIC_RET || is_tail_call)
			return note_exit(trace->found, way, !is_tail_call && next.info.length > 2);
		if (mnemonic == ZYDIS_MNEMONIC_JMP && !next.info.raw.imm[0].is_relative)
			note_indirect_jump(trace->found, way, &next.operands[0]);
		note_register_use(trace->found, way, &next);
		if (treats_rbp_as_frame(&next))
			note_frame_use(trace->found, way);
		if (treats_rbp_as_frame(&next) || mnemonic == ZYDIS_MNEMONIC_CALL)
			note_prologue(trace->found, way);
		way->address += next.info.length;
		way->has_restored_fp = restores_fp(&next);
		way->has_added = mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_LEA;
		effects_apply(&way->effects, &next);
		if (mnemonic == ZYDIS_MNEMONIC_CALL) {
			pass_call(trace, way);
			break;
		}
		if (next.info.raw.imm[0].is_relative)
			postpone(trace, way, way->address + next.info.raw.imm[0].value.u);
		if (!x86_64_falls_through(&next))
			break;
	}
	return false;
}

static bool take_way_of_fewest_calls(struct trace *trace, struct way *taken)
{
	struct way *best = trace->open.items;

	if (!trace->open.count || trace->budget <= 0)
		return false;
	vector_for_each(way, &trace->open) {
		if (way->calls <= best->calls)
			best = way;
	}
	*taken = *best;
	*best = trace->open.items[--trace->open.count];
	return true;
}

/* Whether the straight run of instructions that leads to `address` uses a frame pointer. */
static bool follows_frame_use(struct code_reader *reader, uint64_t address)
{
	uint64_t at = address - LOOK_BACK_BYTES - RUN_UP_BYTES;
	struct instruction next;
	bool has_used = false;

	while (at < address) {
		if (!x86_64_decode(reader, at, &next)) {
			has_used = false;
			at++;
			continue;
		}
		if (!x86_64_falls_through(&next) || is_zeroes(&next) ||
		    (written_registers(&next) >> REGISTER_FP & 1))
			has_used = false;
		else if (address - at <= LOOK_BACK_BYTES)
			has_used |= treats_rbp_as_frame(&next);
		at += next.info.length;
	}
	return has_used && at == address;
}

void machine_code_trace_live(const struct memory *code, uint64_t address, bool is_return,
			     struct live_rule *found)
{
	struct trace trace = { .reader.memory = code, .found = found, .budget = MAX_INSTRUCTIONS };
	struct way way = { .address = address,
			   .calls = is_return,
			   .sp_at_call = recover_sum(REGISTER_SP, 0) };

	*found =
		(struct live_rule){ .idle_registers = UINT16_MAX, .may_precede_frame = !is_return };
	effects_init(&way.effects);
	while (!follow(&trace, &way) && take_way_of_fewest_calls(&trace, &way))
		continue;
	vector_free(&trace.open);

	/* V8's code often ends in a call that gives up on it, with no way to an exit. */
	bool lacks_sign = !found->frame_pointer.kind || found->may_precede_frame;
	if (lacks_sign &&
	    (found->by_exit.kind == RULE_MISSING || found->by_exit.cfa.base == REGISTER_FP) &&
	    follows_frame_use(&trace.reader, address)) {
		found->frame_pointer = recover_sum(REGISTER_FP, 0);
		found->may_precede_frame = false;
	}
}
