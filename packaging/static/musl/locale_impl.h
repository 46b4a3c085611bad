#pragma once

/* Stands in for the header of musl's that its iconv.c includes. That file switches the thread to a
 * UTF-8 locale only to read and write UTF-8, which libunistring does without one. */

#include <locale.h>
#include <stddef.h>
#include <stdint.h>

int u8_mbtoucr(uint32_t *character, const uint8_t *bytes, size_t size);
int u8_uctomb_aux(uint8_t *bytes, uint32_t character, ptrdiff_t room);

#define CURRENT_LOCALE ((locale_t){ NULL })
#define UTF8_LOCALE NULL

#undef wctomb
#define mbrtowc(character, bytes, size, state) \
	u8_mbtoucr((uint32_t *)(character), (const uint8_t *)(bytes), size)
#define wctomb(bytes, character) write_utf8((uint8_t *)(bytes), character)

static inline int write_utf8(uint8_t *bytes, uint32_t character)
{
	if (character >= 0x80)
		return u8_uctomb_aux(bytes, character, 4);
	*bytes = (uint8_t)character;
	return 1;
}
