#pragma once

/* Readers for the integers in DWARF and in Go's tables, most of which have a variable length. */

#include "base/cursor.h"

/* An integer of over 64 bits fails the cursor. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64;) {
		uint8_t byte = cursor_byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift < 64)
			value |= UINT64_MAX << shift;
		return value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

/* The result is in two's complement, so that arithmetic on untrusted values wraps instead of
 * overflowing. */
static inline uint64_t cursor_sleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}

/* Reads a signed value of 1 to 8 bytes, also into two's complement. */
static inline uint64_t cursor_sign_extended(struct cursor *cursor, size_t width)
{
	uint64_t sign = (uint64_t)1 << (8 * width - 1);

	return (cursor_unsigned(cursor, width) ^ sign) - sign;
}
