#pragma once

/* An arena is the memory of a decoded message. It is freed all at once, and has a limit, since two
 * bytes of input can ask for a hundred. */

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"
#include "base/vector.h"

/* A zeroed arena is empty. */
struct arena {
	VECTOR(void *) chunks;
	uint8_t *next;
	size_t room;
	size_t total;
	bool has_failed;
};

/* A zeroed, 8-byte aligned block, or NULL. */
void *arena_allocate(struct arena *arena, size_t size);

/* A message of that type, or NULL if the bytes are none or memory runs out. */
void *arena_decode(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
		   size_t size);

/* The size that was asked for, which tells where a string with a NUL inside it ends. */
size_t arena_block_size(const void *block);

/* Why an allocation failed. */
MUST_USE struct error *arena_error(const struct arena *arena);

void arena_clear(struct arena *arena);
