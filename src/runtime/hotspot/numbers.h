#pragma once

/* HotSpot's numbers of one to five bytes, as in its line tables and scopes. */

#include "base/cursor.h"

/* From it on, no byte of a number is 0. */
#define FIRST_JDK_WITHOUT_ZERO_BYTES 20

#define NUMBER_MAX_BYTES 5
#define NUMBER_FIRST_HIGH_BYTE 192
#define NUMBER_BITS_PER_BYTE 6

static inline uint32_t vm_next_number(struct cursor *cursor, uint32_t version)
{
	uint32_t excluded = version >= FIRST_JDK_WITHOUT_ZERO_BYTES;
	uint32_t sum = 0;

	for (int i = 0; i < NUMBER_MAX_BYTES; i++) {
		uint32_t byte = cursor_byte(cursor);

		cursor->failed |= byte < excluded;
		sum += (byte - excluded) << (NUMBER_BITS_PER_BYTE * i);
		if (byte < NUMBER_FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}

/* In two's complement. */
static inline uint32_t vm_next_signed_number(struct cursor *cursor, uint32_t version)
{
	uint32_t number = vm_next_number(cursor, version);

	return number >> 1 ^ -(number & 1);
}
