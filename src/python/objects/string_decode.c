#include "python/objects/string_decode.h"

#include <stdio.h>

#define CUT_MARK "..."
#define LONGEST_SPELLING (sizeof("\\U00110000") - 1)

static bool is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Bytes are most likely UTF-8, in which a cut may have fallen inside the last character. */
static size_t without_last_character(const uint8_t *bytes, size_t size)
{
	for (size_t length = 1; length <= 4 && length <= size; length++) {
		if (!is_continuation(bytes[size - length]))
			return bytes[size - length] & 0x80 ? size - length : size;
	}
	return size;
}

static char *put_code_point(char *out, uint32_t point)
{
	/* This is how Python keeps the bytes of a file name that it cannot decode. */
	if (point >= 0xdc80 && point <= 0xdcff) {
		*out++ = (char)(point - 0xdc00);
		return out;
	}
	if (point >= 0xd800 && point <= 0xdfff)
		return out + snprintf(out, LONGEST_SPELLING + 1, "\\u%04x", point);
	if (point > 0x10ffff)
		return out + snprintf(out, LONGEST_SPELLING + 1, "\\U%08x", point);

	static const uint8_t first_byte[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	*out++ = (char)(first_byte[more] | point >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return out;
}

char *python_string_decode(const struct py_text *text, const uint8_t *contents)
{
	size_t width = MIN(MAX(text->width, 1), sizeof(uint32_t));
	size_t count = text->is_cut && !text->width ? without_last_character(contents, text->size)
						    : text->size / width;
	AUTO_FREE char *roomy = malloc(count * LONGEST_SPELLING + sizeof(CUT_MARK));
	char *out = roomy;

	if (!roomy)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		uint32_t point = 0;

		memcpy(&point, contents + i * width, width);
		if (!point)
			out = stpcpy(out, "\\x00");
		else if (!text->width)
			*out++ = (char)point;
		else
			out = put_code_point(out, point);
	}
	stpcpy(out, text->is_cut ? CUT_MARK : "");
	return strdup(roomy);
}
