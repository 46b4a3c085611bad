#include "capture/kernel_instructions.h"

#define WORD_BYTES 4

#define CALL 0x94000000U /* bl, with a distance in words */
#define CALL_DISTANCE_MASK 0x03ffffffU

#define LOAD 0xb9400000U /* ldr of 32 bits, with an offset in words */
#define LOAD_OFFSET_SHIFT 10
#define LOAD_REGISTERS_MASK 0x3ffU

static uint32_t instruction_at(const struct kernel_code *code, size_t at)
{
	uint32_t instruction;

	memcpy(&instruction, code->bytes + at, sizeof(instruction));
	return instruction;
}

bool kernel_code_calls(const struct kernel_code *code, uint64_t target)
{
	for (size_t at = 0; at + WORD_BYTES <= code->size; at += WORD_BYTES) {
		uint64_t distance = (target - code->address - at) / WORD_BYTES;

		if (instruction_at(code, at) == (CALL | (distance & CALL_DISTANCE_MASK)))
			return true;
	}
	return false;
}

bool kernel_code_reads_member(const struct kernel_code *code, uint32_t offset)
{
	for (size_t at = 0; at + WORD_BYTES <= code->size; at += WORD_BYTES) {
		if ((instruction_at(code, at) & ~LOAD_REGISTERS_MASK) ==
		    (LOAD | offset / WORD_BYTES << LOAD_OFFSET_SHIFT))
			return true;
	}
	return false;
}
