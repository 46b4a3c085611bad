#pragma once

/* A decoder unpacks one format of compressed stream. All of its state lies in one arena, so a copy
 * of the arena, put back at the same address, resumes the stream from where the copy was made. */

#include "base/cursor.h"

struct arena {
	uint8_t *bytes;
	size_t used;
	size_t capacity;
	bool was_too_small;
};

/* NULL if there is no room. Nothing is ever given back. */
static inline void *arena_take(struct arena *arena, size_t size)
{
	const size_t alignment = 64;
	size_t start = roundup(arena->used, alignment);

	if (start > arena->capacity || size > arena->capacity - start) {
		arena->was_too_small = true;
		return NULL;
	}
	arena->used = start + size;
	return arena->bytes + start;
}

struct decoder_output {
	uint8_t *bytes;
	size_t size;
	size_t position;
};

struct decoder {
	const char *name;
	const char *magic;
	/* Gives the state, or NULL if the arena has no room. */
	void *(*start)(struct arena *arena);
	/* Advances both positions as far as it can. False if the stream is damaged. */
	bool (*step)(void *state, struct cursor *input, struct decoder_output *output);
};

#define DECODER_MAGIC_BYTES 4

/* NULL if a file that begins with these bytes is not compressed in a known way. */
const struct decoder *decoder_for(const char head[DECODER_MAGIC_BYTES]);
