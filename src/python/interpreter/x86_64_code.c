#include "bpf/arch/arch.h"
#include "native/x86_64/decode.h"
#include "python/interpreter/machine_code.h"

/* Several times the largest evaluator. */
#define MAX_FUNCTION_BYTES (512 << 10)
#define MAX_CONSTRUCTOR_BYTES (16 << 10)
#define MAX_ACCESSOR_BYTES 64

/* A pass over a function's instructions, in the order in which they lie. */
struct scan {
	struct code_reader reader;
	uint64_t end;
	uint64_t at;
	struct instruction next;
};

static struct scan scan_of(const struct image *image, uint64_t start, uint64_t size)
{
	return (struct scan){ .reader.image = image, .end = start + size, .at = start };
}

/* False at the end, and at bytes that are no instruction. */
static bool advance(struct scan *scan)
{
	scan->at += scan->next.info.length;
	return scan->at < scan->end && x86_64_decode(&scan->reader, scan->at, &scan->next);
}

bool python_code_calls(const struct image *image, struct image_symbol code, uint64_t target)
{
	uint64_t called;

	for (struct scan scan = scan_of(image, code.address, MIN(code.size, MAX_CONSTRUCTOR_BYTES));
	     advance(&scan);) {
		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_CALL &&
		    scan.next.info.raw.imm[0].is_relative &&
		    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&scan.next.info, &scan.next.operands[0],
							  scan.at, &called)) &&
		    called == target)
			return true;
	}
	return false;
}

static bool sets(const struct instruction *instruction, ZydisMnemonic mnemonic,
		 ZydisRegister target)
{
	return instruction->info.mnemonic == mnemonic &&
	       instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[0].reg.value == target &&
	       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       !instruction->operands[1].mem.index;
}

/* A program loads the variable at a fixed offset from the thread pointer. A library passes the
 * address of a block's number and an offset to __tls_get_addr(), and loads from the result. */
struct thread_local_place python_code_returned_thread_local(const struct image *image,
							    struct image_symbol function)
{
	struct thread_local_place place = { 0 };
	uint64_t argument = 0;
	uint64_t offset = 0;
	bool has_called = false;

	for (struct scan scan = scan_of(image, function.address, MAX_ACCESSOR_BYTES);
	     advance(&scan);) {
		const ZydisDecodedOperand *source = &scan.next.operands[1];
		bool loads_result = sets(&scan.next, ZYDIS_MNEMONIC_MOV, ZYDIS_REGISTER_RAX);

		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_RET)
			return place;
		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_CALL) {
			has_called = argument && image_read(image, argument + sizeof(offset),
							    &offset, sizeof(offset));
		} else if (sets(&scan.next, ZYDIS_MNEMONIC_LEA, ZYDIS_REGISTER_RDI)) {
			if (!ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&scan.next.info, source, scan.at,
								   &argument)))
				break;
		} else if (loads_result && source->mem.segment == ZYDIS_REGISTER_FS &&
			   !source->mem.base) {
			place.offset = (uint64_t)source->mem.disp.value;
		} else if (loads_result && has_called && !place.module &&
			   source->mem.base == ZYDIS_REGISTER_RAX) {
			place = (struct thread_local_place){ offset + source->mem.disp.value,
							     argument };
		} else if (scan.next.info.operand_count_visible &&
			   scan.next.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			   scan.next.operands[0].reg.value == ZYDIS_REGISTER_RAX &&
			   scan.next.info.mnemonic != ZYDIS_MNEMONIC_PUSH) {
			break;
		}
	}
	return (struct thread_local_place){ 0 };
}

/* Zeroed unless the operand is four bytes at a fixed address, or at an offset from a pointer. */
static struct counter_place place_of(const struct instruction *instruction, size_t index,
				     uint64_t at)
{
	const ZydisDecodedOperand *operand = &instruction->operands[index];
	struct counter_place place = { 0 };

	if (instruction->info.mnemonic != ZYDIS_MNEMONIC_MOV || operand->size != 32 ||
	    operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index ||
	    operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.disp.value <= 0 ||
	    instruction->operands[1 - index].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return place;
	if (!ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction->info, operand, at, &place.where)))
		place = (struct counter_place){ (uint64_t)operand->mem.disp.value, true };
	return place;
}

static size_t register_number(const ZydisDecodedOperand *operand)
{
	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);

	return MIN((size_t)(whole - ZYDIS_REGISTER_RAX), REGISTER_COUNT);
}

struct counter_place python_code_copied_counter(const struct image *image,
						struct image_symbol function, uint32_t member)
{
	struct counter_place loaded[REGISTER_COUNT + 1] = {
		0
	}; /* where each register's value is from */
	struct counter_place copied = { 0 };
	uint64_t copied_at = 0;

	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_CONSTRUCTOR_BYTES));
	     advance(&scan);) {
		struct counter_place stored = place_of(&scan.next, 0, scan.at);

		if (stored.where && stored.where == copied.where &&
		    stored.is_member == copied.is_member &&
		    scan.at - copied_at < MAX_ACCESSOR_BYTES)
			return copied;
		if (stored.is_member && stored.where == member) {
			copied = loaded[register_number(&scan.next.operands[1])];
			copied_at = scan.at;
		}
		for (size_t i = 0; i < scan.next.info.operand_count; i++) {
			if (scan.next.operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			    (scan.next.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
				loaded[register_number(&scan.next.operands[i])] =
					place_of(&scan.next, 1, scan.at);
		}
	}
	return (struct counter_place){ 0 };
}

uint64_t python_code_first_variable(const struct image *image, struct image_symbol function)
{
	uint64_t variable;

	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_ACCESSOR_BYTES));
	     advance(&scan);) {
		for (size_t i = 0; i < scan.next.info.operand_count_visible; i++) {
			if (scan.next.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(
				    &scan.next.info, &scan.next.operands[i], scan.at, &variable)))
				return variable;
		}
	}
	return 0;
}

uint64_t python_code_returned_variable(const struct image *image, struct image_symbol function)
{
	uint64_t variable = 0;

	for (struct scan scan = scan_of(image, function.address, MAX_ACCESSOR_BYTES);
	     advance(&scan);) {
		const ZydisDecodedOperand *source = &scan.next.operands[1];

		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_RET)
			return variable;
		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
		    scan.next.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    scan.next.operands[0].reg.value == ZYDIS_REGISTER_RAX &&
		    (source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		     !ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&scan.next.info, source, scan.at,
							    &variable))))
			variable = 0;
	}
	return 0;
}

uint64_t python_code_raised_flag(const struct image *image, struct image_symbol function)
{
	uint64_t variable;

	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_FUNCTION_BYTES));
	     advance(&scan);) {
		const ZydisDecodedOperand *target = &scan.next.operands[0];
		const ZydisDecodedOperand *source = &scan.next.operands[1];

		if (scan.next.info.mnemonic == ZYDIS_MNEMONIC_MOV && target->size == 32 &&
		    target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u == 1 &&
		    ZYAN_SUCCESS(
			    ZydisCalcAbsoluteAddress(&scan.next.info, target, scan.at, &variable)))
			return variable;
	}
	return 0;
}
