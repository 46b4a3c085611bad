#include "native/arm64/effects.h"

/* No frame is this large, and a few such offsets can be added without overflow. */
#define MAX_OFFSET (1 << 28)

#define CALLER_SAVED_REGISTERS ((1U << REGISTER_X19) - 1)

static const struct recovery unchanged = { .kind = RECOVER_UNCHANGED };
static const struct recovery undefined = { .kind = RECOVER_UNDEFINED };

void effects_init(struct effects *effects)
{
	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++)
		effects->registers[i] = recover_sum(i, 0);
	effects->stored_count = 0;
}

struct recovery value_plus(struct recovery value, int64_t amount)
{
	int64_t sum = value.offset + amount;

	if ((value.kind != RECOVER_SUM && value.kind != VALUE_CONSTANT) || sum <= -MAX_OFFSET ||
	    sum >= MAX_OFFSET)
		return undefined;
	value.offset = (int32_t)sum;
	return value;
}

static struct recovery constant(uint64_t value)
{
	return value + MAX_OFFSET < 2ULL * MAX_OFFSET
		       ? (struct recovery){ .kind = VALUE_CONSTANT, .offset = (int32_t)value }
		       : undefined;
}

static struct recovery value_of(const struct effects *effects, uint8_t number)
{
	return number == NO_REGISTER ? undefined : effects->registers[number];
}

struct recovery effects_load(const struct effects *effects, struct recovery place)
{
	if (place.kind != RECOVER_SUM)
		return undefined;
	for (size_t i = 0; i < effects->stored_count; i++) {
		if (is_same(effects->stored[i].place, place))
			return effects->stored[i].value;
	}
	/* Nothing was kept below the stack pointer. */
	return place.base == REGISTER_SP && place.offset < 0 ? undefined
							     : recover_at(place.base, place.offset);
}

struct recovery effects_place_of(const struct effects *effects, uint8_t number)
{
	for (size_t i = 0; i < effects->stored_count; i++) {
		if (is_original(effects->stored[i].value, number))
			return effects->stored[i].place;
	}
	return undefined;
}

static bool is_of_frame(uint8_t base)
{
	return base == REGISTER_SP || base == REGISTER_FP;
}

static bool may_be_wanted(const struct effects *effects, uint8_t source, struct recovery value)
{
	if (source == REGISTER_FP || source == REGISTER_LR)
		return true;
	if (value.kind == RECOVER_AT_SUM)
		return is_callee_saved(source) && is_of_frame(value.base);
	return is_original(value, value.base) && value.base >= REGISTER_X19 &&
	       value.base != REGISTER_SP &&
	       effects_place_of(effects, value.base).kind == RECOVER_UNDEFINED;
}

static void store(struct effects *effects, struct recovery place, uint8_t source)
{
	struct recovery value = value_of(effects, source);

	if (place.kind != RECOVER_SUM)
		return;
	for (size_t i = 0; i < effects->stored_count; i++) {
		if (is_same(effects->stored[i].place, place)) {
			effects->stored[i].value = value;
			return;
		}
	}
	/* Outside the frame, only sigsetjmp keeps something: its return address, in the buffer. */
	if (effects->stored_count < MAX_STORED_VALUES && may_be_wanted(effects, source, value) &&
	    (is_of_frame(place.base) || source == REGISTER_LR || source == REGISTER_X19))
		effects->stored[effects->stored_count++] = (struct stored_value){ place, value };
}

static void forget_released(struct effects *effects)
{
	struct recovery sp = effects->registers[REGISTER_SP];
	size_t kept = 0;

	for (size_t i = 0; i < effects->stored_count; i++) {
		struct recovery place = effects->stored[i].place;

		if (sp.kind != RECOVER_SUM || place.base != sp.base || place.offset >= sp.offset)
			effects->stored[kept++] = effects->stored[i];
	}
	effects->stored_count = kept;
}

static struct recovery result_of(const struct effects *effects, const struct instruction *next)
{
	struct recovery base = value_of(effects, next->base);
	struct recovery first = value_of(effects, next->first);
	struct recovery second = value_of(effects, next->second);

	switch (next->operation) {
	case OPERATION_ADD:
		return next->offset ? value_plus(base, next->offset) : base;
	case OPERATION_ADD_REGISTER:
		return second.kind == VALUE_CONSTANT
			       ? value_plus(base, (int64_t)second.offset * next->offset)
			       : undefined;
	case OPERATION_CONSTANT:
		return constant(next->target);
	case OPERATION_INSERT:
		return first.kind == VALUE_CONSTANT
			       ? constant(((uint64_t)first.offset & ~(0xffffULL << next->offset)) |
					  next->target << next->offset)
			       : undefined;
	case OPERATION_LOAD:
		return effects_load(effects, value_plus(base, next->offset));
	default:
		return undefined;
	}
}

void effects_apply(struct effects *effects, const struct instruction *next)
{
	struct recovery *registers = effects->registers;
	struct recovery base = value_of(effects, next->base);
	struct recovery result = result_of(effects, next);
	struct recovery sp = registers[REGISTER_SP];
	uint32_t written = is_call(next) ? CALLER_SAVED_REGISTERS : next->written;

	if (next->operation == OPERATION_STORE) {
		store(effects, value_plus(base, next->offset), next->first);
		if (next->second != NO_REGISTER)
			store(effects, value_plus(base, next->offset + WORD_BYTES), next->second);
	}
	for (; written; written &= written - 1) {
		int number = __builtin_ctz(written);

		registers[number] = number == next->first ? result : undefined;
	}
	if (next->operation == OPERATION_LOAD && next->second != NO_REGISTER)
		registers[next->second] =
			effects_load(effects, value_plus(base, next->offset + WORD_BYTES));
	if (next->writeback)
		registers[next->base] = value_plus(base, next->writeback);
	if (is_call(next))
		registers[REGISTER_LR] = (struct recovery){ .kind = VALUE_SPENT };
	/* A large frame is made a page at a time, in a loop that ends when the two are equal. */
	if (next->operation == OPERATION_COMPARE_SP)
		registers[REGISTER_SP] = value_of(effects, next->second);
	if (!is_same(sp, registers[REGISTER_SP]))
		forget_released(effects);
}

struct unwind_rule frameless_rule(void)
{
	return (struct unwind_rule){ .kind = RULE_INFERRED,
				     .cfa = recover_sum(REGISTER_SP, 0),
				     .registers[REGISTER_LR] = undefined,
				     .registers[REGISTER_PC] = recover_sum(REGISTER_LR, 0) };
}

/* Puts a stack slot in terms of the CFA, as a table would have it. */
static struct recovery relative_to(struct recovery cfa, struct recovery value)
{
	if (value.kind == RECOVER_AT_SUM && value.base == cfa.base)
		return recover_at(BASE_CFA, value.offset - cfa.offset);
	return value.kind == RECOVER_SUM || value.kind == RECOVER_AT_SUM ? value : undefined;
}

bool effects_rule_before(const struct effects *effects, struct recovery pc,
			 struct unwind_rule *rule)
{
	struct recovery cfa = effects->registers[REGISTER_SP];

	pc = relative_to(cfa, pc);
	if (cfa.kind != RECOVER_SUM || pc.kind == RECOVER_UNDEFINED ||
	    (pc.kind == RECOVER_SUM && pc.offset) || (pc.base == BASE_CFA && pc.offset >= 0) ||
	    (cfa.base == REGISTER_SP && (cfa.offset < 0 || cfa.offset % STACK_ALIGNMENT)))
		return false;
	*rule = frameless_rule();
	rule->cfa = cfa;
	rule->registers[REGISTER_PC] = pc;
	for (size_t i = REGISTER_X19; is_callee_saved(i); i++) {
		if (!is_original(effects->registers[i], i))
			rule->registers[i] = relative_to(cfa, effects->registers[i]);
	}
	return true;
}

static bool is_in_frame(struct recovery how)
{
	return how.kind == RECOVER_AT_SUM && how.base == BASE_CFA;
}

/* The CFA in terms of the registers before the run. An epilogue that has overwritten x29 has also
 * shown where that was saved, from the stack pointer. */
static struct recovery cfa_before(const struct effects *effects, const struct unwind_rule *earlier)
{
	struct recovery fp = effects->registers[REGISTER_FP];
	struct recovery saved = earlier->registers[REGISTER_FP];

	if (earlier->cfa.base == REGISTER_FP && fp.kind == RECOVER_AT_SUM && is_in_frame(saved))
		return value_plus(recover_sum(fp.base, fp.offset), -(int64_t)saved.offset);
	return value_plus(earlier->cfa, 0);
}

/* That address in terms of a register after the run. */
static struct recovery cfa_by(const struct effects *effects, struct recovery cfa, uint8_t number)
{
	struct recovery value = effects->registers[number];

	return value.kind == RECOVER_SUM && value.base == cfa.base
		       ? recover_sum(number, cfa.offset - value.offset)
		       : undefined;
}

/* Where a value is after the run. A register that is loaded from its slot has been restored. */
static struct recovery carry(const struct effects *effects, struct recovery cfa,
			     struct recovery how, uint8_t number)
{
	struct recovery now = relative_to(cfa, effects->registers[number]);
	struct recovery place = effects_place_of(effects, number);

	if (is_in_frame(how))
		return is_same(now, how) ? unchanged : how;
	if (how.kind != RECOVER_UNCHANGED)
		return undefined;
	/* Another path to the same place may have changed a register that is saved. */
	if (place.kind == RECOVER_SUM && place.base == cfa.base)
		return recover_at(BASE_CFA, place.offset - cfa.offset);
	return is_original(effects->registers[number], number) ? unchanged : undefined;
}

bool effects_rule_after(const struct effects *effects, const struct unwind_rule *earlier,
			struct unwind_rule *rule)
{
	struct recovery cfa = cfa_before(effects, earlier);
	struct recovery pc = earlier->registers[REGISTER_PC];
	struct unwind_rule later = frameless_rule();

	if (cfa.kind != RECOVER_SUM)
		return false;
	for (size_t i = REGISTER_X19; is_callee_saved(i); i++)
		later.registers[i] = carry(effects, cfa, earlier->registers[i], i);
	pc = carry(effects, cfa, is_original(pc, REGISTER_LR) ? unchanged : pc, REGISTER_LR);
	if (pc.kind != RECOVER_UNCHANGED)
		later.registers[REGISTER_PC] = pc;

	/* With a frame pointer, the stack pointer may differ from one path to another. */
	later.cfa = cfa_by(effects, cfa, REGISTER_FP);
	if (later.cfa.kind != RECOVER_SUM ||
	    !is_same(later.registers[REGISTER_FP], recover_at(BASE_CFA, -later.cfa.offset)))
		later.cfa = cfa_by(effects, cfa, REGISTER_SP);
	if (later.cfa.kind != RECOVER_SUM || later.cfa.offset < 0 || pc.kind == RECOVER_UNDEFINED ||
	    (is_in_frame(pc) && pc.offset >= 0))
		return false;
	*rule = later;
	return true;
}
