#pragma once

/* The decoder reads arm64 instructions from an image, or from a process's memory. It tells apart
 * only those that matter to a frame; of all others it knows which general registers they write. */

#include "native/arch.h"
#include "native/image.h"
#include "process/memory.h"

#define INSTRUCTION_BYTES 4
#define NO_REGISTER UINT8_MAX

#define WORD_NOP 0xd503201f
#define WORD_SYSTEM_CALL 0xd4000001

enum operation {
	OPERATION_OTHER,
	OPERATION_ADD,          /* first = base + offset, which a move of a register also is */
	OPERATION_ADD_REGISTER, /* first = base + second * offset */
	OPERATION_CONSTANT,     /* first = target */
	OPERATION_INSERT,       /* the 16 bits of first from bit `offset` on = target */
	OPERATION_ADDRESS,      /* first = target, by adr or adrp */
	OPERATION_COMPARE_SP,   /* with second, for equality */
	/* Of first at base + offset, and of second in the next word. Either is NO_REGISTER unless
	 * it is a whole general register. Afterwards `writeback` is added to base. */
	OPERATION_LOAD,
	OPERATION_STORE,

	/* From here on, the next instruction to run may not be the next in memory. */
	OPERATION_BRANCH, /* to target, on a condition */
	OPERATION_CALL,   /* of target */
	OPERATION_CALL_REGISTER,
	/* From here on, it is not. */
	OPERATION_JUMP,          /* to target */
	OPERATION_JUMP_REGISTER, /* to base */
	OPERATION_RETURN,        /* to base */
	OPERATION_TRAP,
};

struct instruction {
	uint32_t word;
	enum operation operation;
	uint8_t first, second, base;
	int32_t offset;
	int32_t writeback;
	uint32_t written; /* a bit for each register, apart from a writeback and a callee's work */
	uint64_t target;
};

/* Reads a piece at a time, since a read may be a system call. Set `image` or `memory` only. */
struct code_reader {
	const struct image *image;
	const struct memory *memory;
	uint64_t start;
	size_t size;
	uint32_t words[64];
};

/* 0, which is no instruction, if it cannot be read. */
uint32_t arm64_word_at(struct code_reader *reader, uint64_t address);

struct instruction arm64_decode_word(uint32_t word, uint64_t address);

/* What cannot be read is an OPERATION_TRAP. */
struct instruction arm64_decode(struct code_reader *reader, uint64_t address);

static inline bool is_control(const struct instruction *instruction)
{
	return instruction->operation >= OPERATION_BRANCH;
}

static inline bool is_call(const struct instruction *instruction)
{
	return instruction->operation == OPERATION_CALL ||
	       instruction->operation == OPERATION_CALL_REGISTER;
}

static inline bool falls_through(const struct instruction *instruction)
{
	return instruction->operation < OPERATION_JUMP;
}

/* Whether it is that kind of access, of that register. */
static inline bool transfers(const struct instruction *instruction, enum operation kind,
			     uint8_t number)
{
	return instruction->operation == kind &&
	       (instruction->first == number || instruction->second == number);
}

static inline bool sets_frame_pointer(const struct instruction *instruction)
{
	return instruction->operation == OPERATION_ADD && instruction->first == REGISTER_FP &&
	       instruction->base == REGISTER_SP;
}

/* Whether it reaches below x29, or takes a frame down by it. */
static inline bool uses_frame_pointer(const struct instruction *instruction)
{
	if (instruction->base != REGISTER_FP)
		return false;
	if (instruction->operation == OPERATION_LOAD || instruction->operation == OPERATION_STORE)
		return instruction->offset < 0 ||
		       transfers(instruction, OPERATION_LOAD, REGISTER_FP);
	return instruction->first == REGISTER_SP;
}

static inline bool is_landing_pad(uint32_t word)
{
	return (word & 0xffffff3f) == 0xd503241f; /* bti */
}

static inline bool is_idle(uint32_t word)
{
	return word == WORD_NOP || is_landing_pad(word);
}
