#include "format/pprof/arena.h"

#include <errno.h>

#include "format/input.h"

#define CHUNK_SIZE ((size_t)1 << 20)
#define LIMIT ((size_t)MAX_DECODED_MIB << 20)

static bool add_chunk(struct arena *arena, size_t size)
{
	arena->total += size;

	uint8_t *chunk = arena->total <= LIMIT ? calloc(size, 1) : NULL;
	if (!chunk || !vector_push(&arena->chunks, chunk)) {
		free(chunk);
		return false;
	}
	arena->next = chunk;
	arena->room = size;
	return true;
}

void *arena_allocate(struct arena *arena, size_t size)
{
	size_t needed = sizeof(size) + roundup(MIN(size, LIMIT), sizeof(size));

	if (needed > arena->room && !add_chunk(arena, MAX(needed, CHUNK_SIZE))) {
		arena->has_failed = true;
		return NULL;
	}

	void *block = mempcpy(arena->next, &size, sizeof(size));
	arena->next += needed;
	arena->room -= needed;
	return block;
}

static void *allocate(void *arena, size_t size)
{
	return arena_allocate(arena, size);
}

static void leave_to_arena(void *arena, void *block)
{
	(void)arena;
	(void)block;
}

void *arena_decode(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
		   size_t size)
{
	ProtobufCAllocator allocator = { allocate, leave_to_arena, arena };

	return protobuf_c_message_unpack(type, &allocator, size, bytes);
}

size_t arena_block_size(const void *block)
{
	return ((const size_t *)block)[-1];
}

struct error *arena_error(const struct arena *arena)
{
	if (arena->total <= LIMIT)
		return error_oom();
	return error_new(EFBIG, INPUT_SIZE_CURE, "decoding it needs more than the limit of %d MiB",
			 MAX_DECODED_MIB);
}

void arena_clear(struct arena *arena)
{
	vector_for_each(chunk, &arena->chunks)
		free(*chunk);
	vector_free(&arena->chunks);
	*arena = (struct arena){ 0 };
}
