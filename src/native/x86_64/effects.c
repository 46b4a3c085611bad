#include "native/x86_64/effects.h"

#define MAX_OFFSET (1 << 28)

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

int enclosing_register(ZydisRegister name)
{
	return number_of(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name));
}

bool is_original(struct recovery value, size_t number)
{
	return value.kind == RECOVER_SUM && value.base == number && value.offset == 0;
}

static struct recovery plus(struct recovery value, int64_t amount)
{
	if (value.kind != RECOVER_SUM || amount > MAX_OFFSET || amount < -MAX_OFFSET ||
	    abs(value.offset) > MAX_OFFSET)
		return unknown;
	return recover_sum(value.base, value.offset + (int32_t)amount);
}

struct recovery effects_load(const struct effects *effects, struct recovery place)
{
	if (place.kind != RECOVER_SUM)
		return unknown;
	for (size_t i = effects->stored_count; i-- > 0;) {
		const struct stored_value *stored = &effects->stored[i];

		if (stored->place.base == place.base && stored->place.offset == place.offset)
			return stored->value;
	}
	return recover_at(place.base, place.offset);
}

void effects_release(struct effects *effects, int bytes)
{
	effects->registers[REGISTER_SP] = plus(effects->registers[REGISTER_SP], bytes);
}

/* A function saves its registers first. What finds no room is an argument or a local, and never
 * ends up in a register that the caller needs. */
static void store(struct effects *effects, struct recovery place, struct recovery value)
{
	if (place.kind == RECOVER_SUM && effects->stored_count < MAX_STORED_VALUES)
		effects->stored[effects->stored_count++] = (struct stored_value){ place, value };
}

static void push(struct effects *effects, struct recovery value)
{
	effects_release(effects, -WORD_BYTES);
	store(effects, effects->registers[REGISTER_SP], value);
}

static struct recovery pop(struct effects *effects)
{
	struct recovery value = effects_load(effects, effects->registers[REGISTER_SP]);

	effects_release(effects, WORD_BYTES);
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
		return effects_load(effects, address_of(effects, operand));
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

/* Hand-written code saves registers, and even its return address, with moves and pops. */
static bool apply_to_memory(struct effects *effects, const struct instruction *instruction)
{
	const ZydisDecodedOperand *first = &instruction->operands[0];
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	if ((mnemonic != ZYDIS_MNEMONIC_POP && mnemonic != ZYDIS_MNEMONIC_MOV) ||
	    first->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return false;

	bool is_pop = mnemonic == ZYDIS_MNEMONIC_POP;
	struct recovery value =
		is_pop ? pop(effects) : value_of(effects, &instruction->operands[1]);
	if (is_pop || (is_original(value, value.base) && is_callee_saved(value.base)))
		store(effects, address_of(effects, first), value);
	return true;
}

unsigned written_registers(const struct instruction *instruction)
{
	unsigned written = 0;

	if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL) {
		for (unsigned i = 0; i < REGISTER_PC; i++)
			written |= (unsigned)(i != REGISTER_SP && !is_callee_saved(i)) << i;
		return written;
	}
	for (size_t i = 0; i < instruction->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;

		int number = enclosing_register(operand->reg.value);
		if (number != NO_REGISTER)
			written |= 1U << number;
	}
	return written;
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
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(effects, unknown);
		break;
	case ZYDIS_MNEMONIC_POPFQ:
		pop(effects);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		effects->registers[REGISTER_SP] = effects->registers[REGISTER_FP];
		effects->registers[REGISTER_FP] = pop(effects);
		break;
	default:
		if (apply_to_register(effects, instruction) ||
		    apply_to_memory(effects, instruction))
			break;
		for (unsigned left = written_registers(instruction); left; left &= left - 1)
			effects->registers[__builtin_ctz(left)] = unknown;
	}
}
