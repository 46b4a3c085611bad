/* The masks and the names of the groups are those of the index of encodings in Arm's manual. */

#include "native/arm64/decode.h"

#define ZERO_OR_SP 31
#define ADDRESS_PAGE_BITS 12

static uint32_t bits(uint32_t word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, int lowest, int count)
{
	return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

/* For a field in which 31 is the zero register. In the others it is REGISTER_SP. */
static uint8_t register_at(uint32_t word, int lowest)
{
	uint32_t number = bits(word, lowest, 5);

	return number == ZERO_OR_SP ? NO_REGISTER : (uint8_t)number;
}

static uint32_t bit_of(unsigned number)
{
	return number < REGISTER_PC ? 1U << number : 0;
}

static void set_result(struct instruction *out, bool may_be_sp)
{
	out->first = may_be_sp ? bits(out->word, 0, 5) : register_at(out->word, 0);
	out->written = bit_of(out->first);
}

static void decode_wide_move(struct instruction *out)
{
	uint32_t word = out->word;
	uint32_t kind = bits(word, 29, 2);
	int shift = 16 * (int)bits(word, 21, 2);
	uint64_t value = bits(word, 5, 16);

	out->operation = kind == 3 ? OPERATION_INSERT : OPERATION_CONSTANT;
	out->offset = shift;
	if (kind == 0)
		out->target = ~(value << shift) & (word >> 31 ? UINT64_MAX : UINT32_MAX);
	else
		out->target = kind == 3 ? value : value << shift;
}

static void decode_with_immediate(struct instruction *out, uint64_t address)
{
	uint32_t word = out->word;
	uint32_t group = bits(word, 23, 3);
	bool is_sum = group == 2 || group == 3, is_logical = group == 4;

	set_result(out, (is_sum && !bits(word, 29, 1)) || (is_logical && bits(word, 29, 2) != 3));
	if (group < 2) {
		uint64_t distance = (uint64_t)(signed_bits(word, 5, 19) * 4L) | bits(word, 29, 2);

		out->operation = OPERATION_ADDRESS;
		out->target = word >> 31 ? ((address >> ADDRESS_PAGE_BITS) + distance)
						   << ADDRESS_PAGE_BITS
					 : address + distance;
	} else if (group == 2 && word >> 31) {
		int32_t amount = (int32_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1));

		out->operation = OPERATION_ADD;
		out->base = bits(word, 5, 5);
		out->offset = bits(word, 30, 1) ? -amount : amount;
	} else if (group == 5) {
		decode_wide_move(out);
	}
}

static void decode_sum_of_registers(struct instruction *out, uint8_t base, uint32_t shift)
{
	out->operation = OPERATION_ADD_REGISTER;
	out->base = base;
	out->second = register_at(out->word, 16);
	out->offset = (bits(out->word, 30, 1) ? -1 : 1) * (1 << shift);
}

static void decode_with_registers(struct instruction *out)
{
	uint32_t word = out->word;
	bool is_extended_sum = matches(word, 0x1fe00000, 0x0b200000);
	bool only_sets_flags = matches(word, 0x1fe00000, 0x1a400000) ||
			       (matches(word, 0x1fe00000, 0x1a000000) && bits(word, 10, 6));
	/* pacia, autia, xpaci and their kin leave the address what it is to an unwinder. */
	bool only_signs = matches(word, 0xffff0000, 0xdac10000);

	if (only_sets_flags || only_signs)
		return;
	set_result(out, is_extended_sum && !bits(word, 29, 1));
	if (matches(word, 0xffe0ffe0, 0xaa0003e0) && register_at(word, 16) != NO_REGISTER) {
		out->operation = OPERATION_ADD;
		out->base = register_at(word, 16);
	} else if (matches(word, 0xffe0ffff, 0xeb2063ff)) {
		out->operation = OPERATION_COMPARE_SP;
		out->second = register_at(word, 16);
	} else if (matches(word, 0xbfe06000, 0x8b206000)) {
		decode_sum_of_registers(out, bits(word, 5, 5), bits(word, 10, 3));
	} else if (matches(word, 0xbfe0fc00, 0x8b000000)) {
		decode_sum_of_registers(out, register_at(word, 5), 0);
	}
}

/* Both kinds of access number their modes alike: 1 adds afterwards, and 3 beforehand. */
static void set_access(struct instruction *out, bool is_load, int32_t offset, uint32_t mode)
{
	out->operation = is_load ? OPERATION_LOAD : OPERATION_STORE;
	out->base = bits(out->word, 5, 5);
	out->offset = mode == 1 ? 0 : offset;
	out->writeback = mode % 2 ? offset : 0;
}

static void decode_pair(struct instruction *out)
{
	uint32_t word = out->word;
	uint32_t size = word >> 30;
	bool is_vector = bits(word, 26, 1), is_load = bits(word, 22, 1);
	bool sets_tag = !is_vector && !is_load && size == 1;
	uint32_t scale = sets_tag ? 4 : 2 + (is_vector ? size : size / 2);

	set_access(out, is_load, signed_bits(word, 15, 7) * (1 << scale), bits(word, 23, 2));
	if (is_vector)
		return;
	if (is_load)
		out->written = bit_of(register_at(word, 0)) | bit_of(register_at(word, 10));
	if (size == 2) {
		out->first = register_at(word, 0);
		out->second = register_at(word, 10);
	}
}

static void decode_single(struct instruction *out)
{
	uint32_t word = out->word;
	uint32_t size = word >> 30, kind = bits(word, 22, 2), mode = bits(word, 10, 2);
	bool is_vector = bits(word, 26, 1);
	bool is_load = is_vector ? kind % 2 : kind;
	bool is_prefetch = size == 3 && kind == 2;
	uint32_t result = is_vector ? 0 : bit_of(register_at(word, 0));

	out->written = is_load && !is_prefetch ? result : 0;
	if (bits(word, 24, 1)) {
		uint32_t scale = is_vector && kind >= 2 ? 4 : size;

		set_access(out, is_load, (int32_t)(bits(word, 10, 12) << scale), 0);
	} else if (!bits(word, 21, 1)) {
		set_access(out, is_load, signed_bits(word, 12, 9), mode);
	} else {
		/* An atomic operation; an offset in a register; a load that authenticates. */
		if (mode != 2)
			out->written = result | (mode == 3 ? bit_of(bits(word, 5, 5)) : 0);
		return;
	}
	if (!is_vector && size == 3 && !is_prefetch)
		out->first = register_at(word, 0);
}

static uint32_t written_by_exclusive(uint32_t word)
{
	uint32_t first = bit_of(register_at(word, 0)), status = bit_of(register_at(word, 16));
	bool is_ordered = bits(word, 23, 1), is_load = bits(word, 22, 1);
	bool is_double = bits(word, 21, 1);

	if (is_double && is_ordered) /* cas */
		return status;
	if (is_double && !(word >> 31)) /* casp */
		return status | (status << 1 & ~bit_of(REGISTER_SP));
	if (is_load)
		return first | (is_double ? bit_of(register_at(word, 10)) : 0);
	return is_ordered ? 0 : status;
}

static void decode_access(struct instruction *out)
{
	uint32_t word = out->word;
	uint32_t first = bit_of(register_at(word, 0)), base = bit_of(bits(word, 5, 5));

	if (matches(word, 0x38000000, 0x28000000))
		decode_pair(out);
	else if (matches(word, 0x38000000, 0x38000000))
		decode_single(out);
	else if (matches(word, 0x3f000000, 0x08000000))
		out->written = written_by_exclusive(word);
	else if (matches(word, 0xbe000000, 0x0c000000)) /* structures of vectors */
		out->written = bits(word, 23, 1) ? base : 0;
	else if (matches(word, 0x3f000000, 0x18000000)) /* a literal */
		out->written = word >> 30 == 3 ? 0 : first;
	else if (matches(word, 0xff200400, 0xd9200400)) /* a memory tag, with a writeback */
		set_access(out, false, signed_bits(word, 12, 9) * 16, bits(word, 10, 2));
	else if (matches(word, 0x3b200c00, 0x19000400)) /* copying or filling memory */
		out->written = first | base | bit_of(register_at(word, 16));
	else if (matches(word, 0x3f000c00, 0x19000000)) /* ordered and unscaled, or a tag */
		out->written = bits(word, 22, 2) ? first : 0;
}

static void decode_control(struct instruction *out, uint64_t address)
{
	uint32_t word = out->word;
	int32_t distance = 0;

	if (matches(word, 0x7c000000, 0x14000000)) {
		out->operation = word >> 31 ? OPERATION_CALL : OPERATION_JUMP;
		distance = signed_bits(word, 0, 26);
	} else if (matches(word, 0x7e000000, 0x34000000) || word >> 24 == 0x54) {
		bool is_always = word >> 24 == 0x54 && bits(word, 1, 3) == 7;

		out->operation = is_always ? OPERATION_JUMP : OPERATION_BRANCH;
		distance = signed_bits(word, 5, 19);
	} else if (matches(word, 0x7e000000, 0x36000000)) {
		out->operation = OPERATION_BRANCH;
		distance = signed_bits(word, 5, 14);
	} else if (matches(word, 0xfe9f0000, 0xd61f0000)) {
		static const enum operation kinds[] = { OPERATION_JUMP_REGISTER,
							OPERATION_CALL_REGISTER, OPERATION_RETURN,
							OPERATION_TRAP };
		bool authenticates = bits(word, 11, 1);

		out->operation = kinds[bits(word, 21, 2)];
		out->base = out->operation == OPERATION_RETURN && authenticates
				    ? REGISTER_LR
				    : register_at(word, 5);
	} else if (matches(word, 0xffe0001f, WORD_SYSTEM_CALL)) {
		out->written = bit_of(REGISTER_X0);
	} else if (word >> 22 == 0x354) { /* hints, barriers and system registers */
		out->written = bits(word, 21, 1) ? bit_of(register_at(word, 0)) : 0;
	} else {
		out->operation = OPERATION_TRAP;
	}
	out->target = address + (uint64_t)((int64_t)distance * INSTRUCTION_BYTES);
}

static bool is_vector_to_general(uint32_t word)
{
	bool converts =
		matches(word, 0x7f20fc00, 0x1e200000) || matches(word, 0x7f200000, 0x1e000000);
	uint32_t kind = bits(word, 16, 3);

	if (converts)
		return kind != 2 && kind != 3 && kind != 7;
	return matches(word, 0xbfe0ec00, 0x0e002c00); /* smov, umov */
}

static void decode_scalable(struct instruction *out)
{
	uint32_t word = out->word;

	if (matches(word, 0xffa0f000, 0x04205000)) /* addvl, addpl */
		set_result(out, true);
	else if (matches(word, 0xfffff000, 0x04bf5000) || /* rdvl */
		 matches(word, 0xff20e000, 0x0420e000) || /* counting elements */
		 matches(word, 0xff38c000, 0x25208000) || /* counting a predicate */
		 matches(word, 0xff38c800, 0x25288800) || /* adding that count */
		 matches(word, 0xff2ee000, 0x0520a000))   /* the last element */
		set_result(out, false);
}

struct instruction arm64_decode_word(uint32_t word, uint64_t address)
{
	struct instruction out = {
		.word = word, .first = NO_REGISTER, .second = NO_REGISTER, .base = NO_REGISTER
	};
	uint32_t group = bits(word, 25, 4);

	if (matches(group, 0xe, 0x8))
		decode_with_immediate(&out, address);
	else if (matches(group, 0xe, 0xa))
		decode_control(&out, address);
	else if (matches(group, 0x5, 0x4))
		decode_access(&out);
	else if (matches(group, 0x7, 0x5))
		decode_with_registers(&out);
	else if (matches(group, 0x7, 0x7))
		out.written = is_vector_to_general(word) ? bit_of(register_at(word, 0)) : 0;
	else if (group == 2)
		decode_scalable(&out);
	else if (group != 0 || !(word >> 31)) /* all but the matrix instructions */
		out.operation = OPERATION_TRAP;
	return out;
}

static bool read_piece(struct code_reader *reader, uint64_t start, size_t size)
{
	bool is_read = reader->image ? image_read(reader->image, start, reader->words, size)
				     : memory_read(reader->memory, start, reader->words, size);

	reader->start = start;
	reader->size = is_read ? size : 0;
	return is_read;
}

/* Pieces are aligned, which serves reading backwards too, and keeps each inside one page. */
uint32_t arm64_word_at(struct code_reader *reader, uint64_t address)
{
	const size_t size = sizeof(reader->words);

	if (address % INSTRUCTION_BYTES || (address - reader->start >= reader->size &&
					    !read_piece(reader, address - address % size, size) &&
					    !read_piece(reader, address, INSTRUCTION_BYTES)))
		return 0;
	return reader->words[(address - reader->start) / INSTRUCTION_BYTES];
}

struct instruction arm64_decode(struct code_reader *reader, uint64_t address)
{
	struct instruction out = arm64_decode_word(arm64_word_at(reader, address), address);

	/* Only b.eq and b.ne show that the two become equal. HotSpot and V8 compare the stack
	 * pointer with a limit, which says nothing of its value. */
	if (out.operation == OPERATION_COMPARE_SP &&
	    !matches(arm64_word_at(reader, address + INSTRUCTION_BYTES), 0xff00001e, 0x54000000))
		out.operation = OPERATION_OTHER;
	return out;
}
