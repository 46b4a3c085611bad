#include "runtime/hotspot/machine.h"

#include "native/arm64/decode.h"
#include "native/unwind/rule.h"

/* x0 to x18, and the link register. */
#define CALLER_SAVED_REGISTERS (((1U << (REGISTER_X18 + 1)) - 1) | 1U << REGISTER_LR)

#define FIRST_JDK_WITH_CALLER_SP_IN_X19 20

struct interpreter_facts machine_interpreter_facts(uint32_t version)
{
	uint8_t mirror = version > 8 ? 2 : 0; /* with a slot that keeps the frame aligned */

	return (struct interpreter_facts){
		.pool_cache_slot = 5 + mirror,
		.bytecode_slot = 7 + mirror,
		.bytecode_register = REGISTER_X22,
		.caller_sp_register =
			version >= FIRST_JDK_WITH_CALLER_SP_IN_X19 ? REGISTER_X19 : REGISTER_X13,
	};
}

static void add_move(struct machine_step *step, struct move move)
{
	if (move.value == NO_REGISTER || move.base == NO_REGISTER)
		return;
	machine_step_add(step, move);
	if (move.kind != MOVE_STORE)
		step->spoiled &= ~(1U << move.value);
}

static void access_memory(const struct instruction *instruction, struct machine_step *step)
{
	struct move first = { instruction->operation == OPERATION_LOAD ? MOVE_LOAD : MOVE_STORE,
			      instruction->first, instruction->base, instruction->offset };
	struct move second = { first.kind, instruction->second, first.base,
			       first.offset + WORD_BYTES };
	bool overwrites_base = first.value == first.base;

	add_move(step, overwrites_base ? second : first);
	add_move(step, overwrites_base ? first : second);
	if (instruction->writeback)
		add_move(step,
			 (struct move){ MOVE_SUM, first.base, first.base, instruction->writeback });
}

bool machine_decode(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step)
{
	uint32_t word;

	*step = (struct machine_step){ .length = INSTRUCTION_BYTES };
	if (size < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));

	struct instruction instruction = arm64_decode_word(word, address);
	step->spoiled = instruction.written;
	if (instruction.operation == OPERATION_ADD)
		add_move(step, (struct move){ MOVE_SUM, instruction.first, instruction.base,
					      instruction.offset });
	if (instruction.operation == OPERATION_LOAD || instruction.operation == OPERATION_STORE)
		access_memory(&instruction, step);
	if (!is_control(&instruction))
		return true;
	step->target = instruction.target;
	step->spoiled |= is_call(&instruction) ? CALLER_SAVED_REGISTERS : 0;
	if (is_call(&instruction))
		step->flow = FLOW_CALL;
	else
		step->flow = falls_through(&instruction) ? FLOW_BRANCH : FLOW_JUMP;
	return true;
}
