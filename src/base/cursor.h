#pragma once

/* A cursor reads little-endian values from untrusted bytes. A read past the end gives 0 and sets
 * `failed`, which stays set, so one check after a series of reads is enough. */

#include "base/util.h"

struct cursor {
	const uint8_t *bytes;
	size_t size;
	size_t position;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .bytes = bytes, .size = size };
}

static inline bool cursor_has_more(const struct cursor *cursor)
{
	return !cursor->failed && cursor->position < cursor->size;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->size - cursor->position) {
		cursor->failed = true;
		return NULL;
	}
	cursor->position += size;
	return cursor->bytes ? cursor->bytes + cursor->position - size : NULL;
}

/* `width` is at most 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t width)
{
	const uint8_t *bytes = cursor_take(cursor, width);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, width);
	return value;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
	return (uint8_t)cursor_unsigned(cursor, 1);
}
