#pragma once

/* The decoder reads x86-64 instructions from an image, or from a process's memory. */

#include <Zydis/Zydis.h>

#include "native/image.h"
#include "process/memory.h"

struct instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Reads a piece at a time, since a read may be a system call. Set `image` or `memory` only. */
struct code_reader {
	const struct image *image;
	const struct memory *memory;
	uint64_t start;
	size_t size;
	uint8_t bytes[256];
};

bool x86_64_decode_bytes(const uint8_t *bytes, size_t size, struct instruction *instruction);
bool x86_64_decode(struct code_reader *reader, uint64_t address, struct instruction *instruction);

/* Whether a thread can go on to the instruction that follows in memory. */
bool x86_64_falls_through(const struct instruction *instruction);
