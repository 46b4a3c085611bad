#include "native/x86_64/effects.h"

#define MAX_OFFSET (1 << 28)
#define NO_REGISTER (-1)

static const struct recovery unknown = { .kind = RECOVER_UNDEFINED };

bool is_callee_saved(unsigned number)
{
	return number == REGISTER_RBX || number == REGISTER_FP ||
	       (number >= REGISTER_R12 && number <= REGISTER_R15);
}

/* DWARF's number for a whole general register. */
static int number_of(ZydisRegister name)
{
	static const uint8_t in_encoding_order[] = {
		REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
		REGISTER_SP,  REGISTER_FP,  REGISTER_RSI, REGISTER_RDI,
	};

	if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	if (name >= ZYDIS_REGISTER_R8)
		return REGISTER_R8 + (int)(name - ZYDIS_REGISTER_R8);
	return in_encoding_order[name - ZYDIS_REGISTER_RAX];
}

static struct recovery plus(struct recovery value, int64_t amount)
{
	if (value.kind != RECOVER_SUM || amount > MAX_OFFSET || amount < -MAX_OFFSET ||
	    abs(value.offset) > MAX_OFFSET)
		return unknown;
	return recover_sum(value.base, value.offset + (int32_t)amount);
}

static struct recovery load(const struct effects *effects, struct recovery place)
{
	if (place.kind != RECOVER_SUM)
		return unknown;
	for (size_t i = effects->pushed_count; i-- > 0;) {
		const struct pushed_value *pushed = &effects->pushed[i];

		if (pushed->place.base == place.base && pushed->place.offset == place.offset)
			return pushed->value;
	}
	return recover_at(place.base, place.offset);
}

struct recovery effects_stack_top(const struct effects *effects)
{
	return load(effects, effects->registers[REGISTER_SP]);
}

static void push(struct effects *effects, struct recovery value)
{
	struct recovery *sp = &effects->registers[REGISTER_SP];

	*sp = plus(*sp, -WORD_BYTES);
	/* A function saves its registers first. Later pushes are arguments, and never popped into
	 * a register that the caller needs. */
	if (sp->kind == RECOVER_SUM && effects->pushed_count < MAX_PUSHED_VALUES)
		effects->pushed[effects->pushed_count++] = (struct pushed_value){ *sp, value };
}

static struct recovery pop(struct effects *effects)
{
	struct recovery value = effects_stack_top(effects);

	effects->registers[REGISTER_SP] = plus(effects->registers[REGISTER_SP], WORD_BYTES);
	return value;
}

static struct recovery register_value(const struct effects *effects, ZydisRegister name)
{
	int number = number_of(name);

	return number == NO_REGISTER ? unknown : effects->registers[number];
}

static struct recovery address_of(const struct effects *effects, const ZydisDecodedOperand *operand)
{
	if (operand->mem.index != ZYDIS_REGISTER_NONE)
		return unknown;
	return plus(register_value(effects, operand->mem.base), operand->mem.disp.value);
}

static struct recovery value_of(const struct effects *effects, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_value(effects, operand->reg.value);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return load(effects, address_of(effects, operand));
	return unknown;
}

/* For the instructions that set up and take down frames, whose first operand is a register. */
static bool apply_to_register(struct effects *effects, const struct instruction *instruction)
{
	const ZydisDecodedOperand *first = &instruction->operands[0];
	const ZydisDecodedOperand *second = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	if (!instruction->info.operand_count_visible ||
	    first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    number_of(first->reg.value) == NO_REGISTER)
		return false;

	struct recovery *target = &effects->registers[number_of(first->reg.value)];
	if (mnemonic == ZYDIS_MNEMONIC_POP)
		*target = pop(effects);
	else if (mnemonic == ZYDIS_MNEMONIC_MOV)
		*target = value_of(effects, second);
	else if (mnemonic == ZYDIS_MNEMONIC_LEA)
		*target = address_of(effects, second);
	else if (mnemonic == ZYDIS_MNEMONIC_ADD && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		*target = plus(*target, second->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_SUB && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		*target = plus(*target, -second->imm.value.s);
	else
		return false;
	return true;
}

static void forget_written(struct effects *effects, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;

		int number = number_of(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
									operand->reg.value));
		if (number != NO_REGISTER)
			effects->registers[number] = unknown;
	}
}

void effects_init(struct effects *effects)
{
	*effects = (struct effects){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++)
		effects->registers[i] = recover_sum((uint8_t)i, 0);
}

void effects_apply(struct effects *effects, const struct instruction *instruction)
{
	switch (instruction->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		push(effects, value_of(effects, &instruction->operands[0]));
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		effects->registers[REGISTER_SP] = effects->registers[REGISTER_FP];
		effects->registers[REGISTER_FP] = pop(effects);
		break;
	case ZYDIS_MNEMONIC_CALL:
		for (size_t i = 0; i < ARRAY_SIZE(effects->registers); i++) {
			if (i != REGISTER_SP && !is_callee_saved(i))
				effects->registers[i] = unknown;
		}
		break;
	default:
		if (!apply_to_register(effects, instruction))
			forget_written(effects, instruction);
	}
}
