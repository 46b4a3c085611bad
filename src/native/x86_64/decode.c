#include "native/x86_64/decode.h"

static bool read_code(struct code_reader *reader, uint64_t address, size_t size)
{
	return reader->image ? image_read(reader->image, address, reader->bytes, size)
			     : memory_read(reader->memory, address, reader->bytes, size);
}

static void refill(struct code_reader *reader, uint64_t address)
{
	size_t size = sizeof(reader->bytes);

	/* A read is all or nothing, and the segment may end sooner. */
	while (size && !read_code(reader, address, size))
		size = size > ZYDIS_MAX_INSTRUCTION_LENGTH + 1 ? size / 2 : size - 1;
	reader->start = address;
	reader->size = size;
}

bool x86_64_decode_bytes(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->info,
						   instruction->operands));
}

bool x86_64_decode(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
	uint64_t offset = address - reader->start;

	if (offset >= reader->size || reader->size - offset < ZYDIS_MAX_INSTRUCTION_LENGTH) {
		refill(reader, address);
		offset = 0;
	}
	return x86_64_decode_bytes(reader->bytes + offset, reader->size - offset, instruction);
}

bool x86_64_falls_through(const struct instruction *instruction)
{
	switch (instruction->info.mnemonic) {
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
		return false;
	default:
		return true;
	}
}
