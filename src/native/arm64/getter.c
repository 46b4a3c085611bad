#include "native/getter.h"

#include "native/arm64/decode.h"

struct getter getter_decode(const uint8_t code[GETTER_BYTES], uint64_t address)
{
	struct instruction all[GETTER_BYTES / INSTRUCTION_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		uint32_t word;

		memcpy(&word, code + i * sizeof(word), sizeof(word));
		all[i] = arm64_decode_word(word, address + i * sizeof(word));
	}

	const struct instruction *next = all + is_landing_pad(all[0].word);
	/* A linker may have turned adrp and add into a nop and an adr. */
	if (next[0].word == WORD_NOP && next[1].operation == OPERATION_ADDRESS &&
	    next[1].first == REGISTER_X0 && next[2].operation == OPERATION_RETURN)
		return (struct getter){ GETTER_CONSTANT, (int64_t)(next[1].target - address) };
	if (next[0].first != REGISTER_X0)
		return (struct getter){ 0 };
	if (next[0].operation == OPERATION_LOAD && next[0].base == REGISTER_X0 &&
	    next[1].operation == OPERATION_RETURN)
		return (struct getter){ GETTER_MEMBER, next[0].offset };
	if (next[0].operation == OPERATION_ADDRESS && next[1].operation == OPERATION_ADD &&
	    next[1].first == REGISTER_X0 && next[1].base == REGISTER_X0 &&
	    next[2].operation == OPERATION_RETURN)
		return (struct getter){ GETTER_CONSTANT,
					(int64_t)(next[0].target - address) + next[1].offset };
	return (struct getter){ 0 };
}
