#include "capture/kernel_instructions.h"

/* Every byte is tried as a start, since four bytes of an operand hardly match by chance. */

#define CALL 0xe8
#define MODE_MASK 0xc0
#define MODE_LONG_OFFSET 0x80
#define BASE_MASK 7
#define BASE_IN_NEXT_BYTE 4

static int32_t operand_at(const struct kernel_code *code, size_t at)
{
	int32_t operand;

	memcpy(&operand, code->bytes + at, sizeof(operand));
	return operand;
}

bool kernel_code_calls(const struct kernel_code *code, uint64_t target)
{
	for (size_t at = 1; at + sizeof(int32_t) <= code->size; at++) {
		uint64_t next = code->address + at + sizeof(int32_t);

		if (code->bytes[at - 1] == CALL && next + (uint64_t)operand_at(code, at) == target)
			return true;
	}
	return false;
}

bool kernel_code_reads_member(const struct kernel_code *code, uint32_t offset)
{
	for (size_t at = 2; at + sizeof(int32_t) <= code->size; at++) {
		const uint8_t *before = code->bytes + at - 2;

		if ((uint32_t)operand_at(code, at) == offset &&
		    ((before[1] & MODE_MASK) == MODE_LONG_OFFSET ||
		     (before[0] & (MODE_MASK | BASE_MASK)) ==
			     (MODE_LONG_OFFSET | BASE_IN_NEXT_BYTE)))
			return true;
	}
	return false;
}
