#include "native/x86_64_decode.h"
#include "python/machine_code.h"

/* Several times the largest evaluator. */
#define MAX_FUNCTION_BYTES (512 << 10)
#define MAX_ACCESSOR_BYTES 64

void python_code_find_exits(const struct image *image, struct image_symbol code, branches *exits)
{
	struct code_reader reader = { .image = image };
	struct instruction next;

	for (uint64_t at = code.address; at - code.address < MIN(code.size, MAX_FUNCTION_BYTES) &&
					 x86_64_decode(&reader, at, &next);
	     at += next.info.length) {
		struct branch found = { .is_call = next.info.mnemonic == ZYDIS_MNEMONIC_CALL };

		if (next.info.raw.imm[0].is_relative &&
		    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.info, &next.operands[0], at,
							  &found.target)) &&
		    found.target - code.address >= code.size && !vector_push(exits, found))
			return;
	}
}

uint64_t python_code_first_variable(const struct image *image, struct image_symbol function)
{
	struct code_reader reader = { .image = image };
	struct instruction next;
	uint64_t variable;

	for (uint64_t at = function.address;
	     at - function.address < MIN(function.size, MAX_ACCESSOR_BYTES) &&
	     x86_64_decode(&reader, at, &next);
	     at += next.info.length) {
		for (size_t i = 0; i < next.info.operand_count_visible; i++) {
			if (next.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.info, &next.operands[i], at,
								  &variable)))
				return variable;
		}
	}
	return 0;
}

uint64_t python_code_returned_variable(const struct image *image, struct image_symbol function)
{
	struct code_reader reader = { .image = image };
	struct instruction next;
	uint64_t variable = 0;

	for (uint64_t at = function.address;
	     at - function.address < MAX_ACCESSOR_BYTES && x86_64_decode(&reader, at, &next);
	     at += next.info.length) {
		const ZydisDecodedOperand *source = &next.operands[1];

		if (next.info.mnemonic == ZYDIS_MNEMONIC_RET)
			return variable;
		if (next.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
		    next.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    next.operands[0].reg.value == ZYDIS_REGISTER_RAX &&
		    (source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		     !ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.info, source, at, &variable))))
			variable = 0;
	}
	return 0;
}

uint64_t python_code_raised_flag(const struct image *image, struct image_symbol function)
{
	struct code_reader reader = { .image = image };
	struct instruction next;
	uint64_t variable;

	for (uint64_t at = function.address;
	     at - function.address < MIN(function.size, MAX_FUNCTION_BYTES) &&
	     x86_64_decode(&reader, at, &next);
	     at += next.info.length) {
		const ZydisDecodedOperand *target = &next.operands[0];
		const ZydisDecodedOperand *source = &next.operands[1];

		if (next.info.mnemonic == ZYDIS_MNEMONIC_MOV && target->size == 32 &&
		    target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u == 1 &&
		    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.info, target, at, &variable)))
			return variable;
	}
	return 0;
}
