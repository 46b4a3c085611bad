#include "native/throw_code.h"

#include "native/arm64/decode.h"

/* A 64-bit constant is put together from four pieces, with other instructions between them. */
#define CLASS_REACH (8UL * INSTRUCTION_BYTES)

#define REGISTER_FIELD 0x1fU
#define WORD_INSERT(shift, high, low) (0xf2800000U | (shift) / 16 << 21 | (high) << 13 | (low) << 5)

/* With any registers: add w, w, #1 and str w, [x, #offset] */
#define WITHOUT_REGISTERS(word) ((word) & ~0x3ffU)
#define WORD_INCREMENT 0x11000400
#define WORD_STORE_COUNT (0xb9000000 | UNCAUGHT_COUNT_OFFSET / 4 << 10)

static uint32_t word_in(const uint8_t *bytes, size_t at)
{
	uint32_t word;

	memcpy(&word, bytes + at, sizeof(word));
	return word;
}

const uint8_t *throw_code_find_class(const uint8_t *bytes, size_t size, enum cxx_runtime runtime)
{
	static const uint32_t pieces[RUNTIME_COUNT][2] = {
		{ WORD_INSERT(32, 'U', 'C'), WORD_INSERT(48, 'G', 'N') },
		{ WORD_INSERT(32, 'N', 'G'), WORD_INSERT(48, 'C', 'L') },
	};

	for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
		uint32_t word = word_in(bytes, at);

		if ((word & ~REGISTER_FIELD) != pieces[runtime][0])
			continue;
		for (size_t next = at; next - at <= CLASS_REACH && next + INSTRUCTION_BYTES <= size;
		     next += INSTRUCTION_BYTES) {
			if (word_in(bytes, next) == (pieces[runtime][1] | (word & REGISTER_FIELD)))
				return bytes + at;
		}
	}
	return NULL;
}

const uint8_t *throw_code_find_call(const uint8_t *bytes, size_t size, uint64_t address,
				    uint64_t *callee)
{
	for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode_word(word_in(bytes, at), address + at);

		if (next.operation == OPERATION_CALL) {
			*callee = next.target;
			return bytes + at;
		}
	}
	return NULL;
}

static bool saves(const struct instruction *next, uint8_t argument)
{
	return (next->operation == OPERATION_ADD && next->base == argument && !next->offset) ||
	       transfers(next, OPERATION_STORE, argument);
}

bool throw_code_throws(const struct image *image, const struct image_symbol *function)
{
	struct code_reader reader = { .image = image };
	bool has_called = false, has_type = false, has_destructor = false, counts = false;
	uint32_t incremented = 0;

	for (uint64_t at = 0; at < function->size; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(&reader, function->address + at);

		if (at > MAX_THROW_BYTES || next.operation == OPERATION_RETURN)
			return false;
		has_called |= is_call(&next);
		has_type |= !has_called && saves(&next, REGISTER_X1);
		has_destructor |= !has_called && saves(&next, REGISTER_X2);
		counts |= WITHOUT_REGISTERS(next.word) == WORD_STORE_COUNT &&
			  (incremented >> (next.word & REGISTER_FIELD) & 1);
		incremented &= ~next.written;
		if (WITHOUT_REGISTERS(next.word) == WORD_INCREMENT)
			incremented |= next.written;
	}
	return has_type && has_destructor && counts;
}
