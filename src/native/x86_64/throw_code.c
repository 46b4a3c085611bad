#include "native/throw_code.h"

#include "native/x86_64/decode.h"

#define CALL_OPCODE 0xe8
#define CALL_BYTES 5

const uint8_t *throw_code_find_class(const uint8_t *bytes, size_t size, enum cxx_runtime runtime)
{
	static const char classes[RUNTIME_COUNT][8] = { "\0++CCUNG", "\0++CGNLC" };

	return memmem(bytes, size, classes[runtime], sizeof(*classes));
}

const uint8_t *throw_code_find_call(const uint8_t *bytes, size_t size, uint64_t address,
				    uint64_t *callee)
{
	const uint8_t *call =
		size >= CALL_BYTES ? memchr(bytes, CALL_OPCODE, size - CALL_BYTES + 1) : NULL;
	int32_t distance;

	if (!call)
		return NULL;
	memcpy(&distance, call + 1, sizeof(distance));
	*callee = address + (uint64_t)(call - bytes) + CALL_BYTES + (uint64_t)(int64_t)distance;
	return call;
}

static bool counts_an_exception(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	return operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY && operands[0].size == 32 &&
	       operands[0].mem.disp.value == UNCAUGHT_COUNT_OFFSET &&
	       (mnemonic == ZYDIS_MNEMONIC_INC ||
		(mnemonic == ZYDIS_MNEMONIC_ADD &&
		 operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.u == 1));
}

static bool saves(const struct instruction *instruction, ZydisRegister argument)
{
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[1].reg.value == argument;
}

bool throw_code_throws(const struct image *image, const struct image_symbol *function)
{
	struct code_reader reader = { .image = image };
	struct instruction instruction;
	bool has_called = false;
	bool has_type = false;
	bool has_destructor = false;
	bool counts = false;

	for (uint64_t at = 0; at < function->size; at += instruction.info.length) {
		if (at > MAX_THROW_BYTES ||
		    !x86_64_decode(&reader, function->address + at, &instruction) ||
		    instruction.info.mnemonic == ZYDIS_MNEMONIC_RET)
			return false;
		has_called |= instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL;
		has_type |= !has_called && saves(&instruction, ZYDIS_REGISTER_RSI);
		has_destructor |= !has_called && saves(&instruction, ZYDIS_REGISTER_RDX);
		counts |= counts_an_exception(&instruction);
	}
	return has_type && has_destructor && counts;
}
