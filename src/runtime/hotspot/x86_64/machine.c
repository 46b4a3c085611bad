#include "runtime/hotspot/machine.h"

#include "native/x86_64/effects.h"

#define JUMP_OPCODE 0xe9
#define PROBE_BYTES 7

/* JDK 8 has no slot for the class's mirror. */
struct interpreter_facts machine_interpreter_facts(uint32_t version)
{
	uint8_t mirror = version > 8;

	return (struct interpreter_facts){ .pool_cache_slot = 5 + mirror,
					   .bytecode_slot = 7 + mirror,
					   .bytecode_register = REGISTER_R13,
					   .caller_sp_register = REGISTER_R13 };
}

static uint8_t whole_register(ZydisRegister name)
{
	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
		       ? (uint8_t)enclosing_register(name)
		       : NOT_A_REGISTER;
}

static uint8_t register_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand->reg.value)
							    : NOT_A_REGISTER;
}

static uint8_t base_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			       operand->mem.index == ZYDIS_REGISTER_NONE
		       ? whole_register(operand->mem.base)
		       : NOT_A_REGISTER;
}

static void move_sp(struct machine_step *step, int32_t bytes)
{
	machine_step_add(step, (struct move){ MOVE_SUM, REGISTER_SP, REGISTER_SP, bytes });
}

static void push(struct machine_step *step, uint8_t value)
{
	if (value != NOT_A_REGISTER)
		machine_step_add(step,
				 (struct move){ MOVE_STORE, value, REGISTER_SP, -WORD_BYTES });
	move_sp(step, -WORD_BYTES);
}

static void pop(struct machine_step *step, uint8_t value)
{
	if (value != NOT_A_REGISTER)
		machine_step_add(step, (struct move){ MOVE_LOAD, value, REGISTER_SP, 0 });
	if (value != REGISTER_SP)
		move_sp(step, WORD_BYTES);
}

/* For mov and lea. */
static void transfer(const struct instruction *instruction, struct machine_step *step)
{
	const ZydisDecodedOperand *to = &instruction->operands[0];
	const ZydisDecodedOperand *from = &instruction->operands[1];
	bool is_address = instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA;
	struct move move = { MOVE_SUM, register_in(to), register_in(from), 0 };

	if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		move = (struct move){ MOVE_STORE, register_in(from), base_in(to),
				      (int32_t)to->mem.disp.value };
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		move = (struct move){ is_address ? MOVE_SUM : MOVE_LOAD, register_in(to),
				      base_in(from), (int32_t)from->mem.disp.value };
	if (move.value != NOT_A_REGISTER && move.base != NOT_A_REGISTER)
		machine_step_add(step, move);
}

static void add_constant(const struct instruction *instruction, struct machine_step *step, int sign)
{
	uint8_t value = register_in(&instruction->operands[0]);
	const ZydisDecodedOperand *amount = &instruction->operands[1];

	if (value != NOT_A_REGISTER && amount->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		machine_step_add(step, (struct move){ MOVE_SUM, value, value,
						      (int32_t)(sign * amount->imm.value.s) });
}

static void find_moves(const struct instruction *instruction, struct machine_step *step)
{
	uint8_t first = instruction->info.operand_count_visible
				? register_in(&instruction->operands[0])
				: NOT_A_REGISTER;

	switch (instruction->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(step, first);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		machine_step_add(step, (struct move){ MOVE_SUM, REGISTER_SP, REGISTER_FP, 0 });
		pop(step, REGISTER_FP);
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(step, first);
		break;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_LEA:
		transfer(instruction, step);
		break;
	case ZYDIS_MNEMONIC_ADD:
		add_constant(instruction, step, 1);
		break;
	case ZYDIS_MNEMONIC_SUB:
		add_constant(instruction, step, -1);
		break;
	default:
		break;
	}
}

/* Until a class is loaded, C1 has a jump over the first bytes of an instruction that needs it. The
 * jump leads to a call, and the five bytes before that end in the instruction's length. */
static uint8_t patched_length(const uint8_t *bytes, size_t size, uint64_t distance)
{
	static const uint8_t call = 0xe8, record[] = { 0xb8, 0 };
	const size_t record_bytes = 5;

	return bytes[0] == JUMP_OPCODE && distance >= record_bytes && distance < size &&
			       bytes[distance] == call &&
			       memcmp(bytes + distance - record_bytes, record, sizeof(record)) == 0
		       ? bytes[distance - 1]
		       : 0;
}

/* The entry of a method that is out of date is overwritten with a jump. That leaves the end of the
 * probe of the stack with which most begin, and a thread may be past it. */
static bool is_overwritten_probe(const uint8_t *bytes, size_t size)
{
	return size >= PROBE_BYTES && bytes[0] == JUMP_OPCODE && bytes[5] == 0xfe &&
	       bytes[6] == 0xff;
}

bool machine_decode(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step)
{
	struct instruction instruction;
	const ZydisDecodedInstruction *info = &instruction.info;

	*step = (struct machine_step){ .length = 1 };
	if (is_overwritten_probe(bytes, size)) {
		step->length = PROBE_BYTES;
		return true;
	}
	if (!x86_64_decode_bytes(bytes, size, &instruction))
		return false;
	step->length = info->length;
	find_moves(&instruction, step);
	if (!step->move_count)
		step->spoiled = written_registers(&instruction);
	if (info->raw.imm[0].is_relative)
		step->target = address + info->length + info->raw.imm[0].value.u;
	step->length = MAX(step->length, patched_length(bytes, size, step->target - address));
	if (info->mnemonic == ZYDIS_MNEMONIC_CALL)
		step->flow = FLOW_CALL;
	else if (!x86_64_falls_through(&instruction))
		step->flow = FLOW_JUMP;
	else if (step->target)
		step->flow = FLOW_BRANCH;
	return true;
}
