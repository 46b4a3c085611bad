#include "process/core/lz4_frames.h"

#include <lz4.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define FRAME_MAGIC 0x184d2204
#define SKIPPED_MAGIC 0x184d2a50 /* with any last digit */
#define WORD 4
#define WINDOW_BYTES (64 << 10)
#define BLOCK_IS_PLAIN 0x80000000U

/* The first byte of a descriptor. */
#define HAS_CHECKSUM 0x04
#define HAS_SIZE 0x08
#define HAS_BLOCK_CHECKSUMS 0x10
#define HAS_INDEPENDENT_BLOCKS 0x20
#define KNOWN_FLAGS (HAS_CHECKSUM | HAS_SIZE | HAS_BLOCK_CHECKSUMS | HAS_INDEPENDENT_BLOCKS)
#define VERSION 0x40
#define FLAG_BYTES 2

enum part {
	MAGIC,
	SKIPPED_SIZE,
	SKIPPED,
	FLAGS,
	DESCRIPTOR,
	BLOCK_SIZE,
	BLOCK,
	CHECKSUM
};

struct frames {
	struct arena *arena;
	enum part part; /* the one that is being gathered */
	size_t gathered;
	size_t wanted;
	uint8_t field[FLAG_BYTES + sizeof(uint64_t) + 1]; /* for any part but a block */

	uint8_t flags;
	bool is_plain;
	size_t block_limit;
	XXH32_state_t checksum;

	size_t capacity; /* of both buffers, for blocks */
	uint8_t *packed;
	uint8_t *decoded; /* the window is just before it */
	size_t window_size;
	struct cursor pending; /* over `decoded` */
};

static bool expect(struct frames *frames, enum part part, size_t size)
{
	frames->part = part;
	frames->gathered = part == DESCRIPTOR ? FLAG_BYTES : 0;
	frames->wanted = size;
	return true;
}

static uint32_t word_at(const uint8_t *bytes)
{
	struct cursor cursor = cursor_over(bytes, WORD);

	return (uint32_t)cursor_unsigned(&cursor, WORD);
}

static bool begin_frame(struct frames *frames)
{
	const uint8_t *field = frames->field;
	size_t size = frames->wanted - 1;
	unsigned int size_code = field[1] >> 4;

	frames->flags = field[0];
	if ((frames->flags & ~KNOWN_FLAGS) != VERSION || size_code < 4 || size_code > 7 ||
	    field[size] != (uint8_t)(XXH32(field, size, 0) >> 8))
		return false;
	frames->block_limit = (size_t)1 << (8 + 2 * size_code);
	if (frames->block_limit > frames->capacity) {
		uint8_t *room =
			arena_take(frames->arena, WINDOW_BYTES + 2 * frames->block_limit + WORD);

		if (!room)
			return false;
		frames->capacity = frames->block_limit;
		frames->decoded = room + WINDOW_BYTES;
		frames->packed = frames->decoded + frames->capacity;
	}
	frames->window_size = 0;
	frames->pending = cursor_over(frames->decoded, 0);
	XXH32_reset(&frames->checksum, 0);
	return expect(frames, BLOCK_SIZE, WORD);
}

static size_t block_checksum_bytes(const struct frames *frames)
{
	return frames->flags & HAS_BLOCK_CHECKSUMS ? WORD : 0;
}

static bool begin_block(struct frames *frames, uint32_t word)
{
	size_t size = word & ~BLOCK_IS_PLAIN;

	if (!word)
		return expect(frames, frames->flags & HAS_CHECKSUM ? CHECKSUM : MAGIC, WORD);
	frames->is_plain = word & BLOCK_IS_PLAIN;
	return size <= frames->block_limit &&
	       expect(frames, BLOCK, size + block_checksum_bytes(frames));
}

static bool decode_block(struct frames *frames)
{
	size_t size = frames->wanted - block_checksum_bytes(frames);
	size_t kept = frames->flags & HAS_INDEPENDENT_BLOCKS
			      ? 0
			      : MIN(frames->window_size + frames->pending.size, WINDOW_BYTES);
	uint8_t *window = frames->decoded - kept;
	int decoded_size = (int)size;

	if (block_checksum_bytes(frames) &&
	    word_at(frames->packed + size) != XXH32(frames->packed, size, 0))
		return false;
	memmove(window, window + frames->pending.size, kept);
	frames->window_size = kept;
	if (frames->is_plain)
		memcpy(frames->decoded, frames->packed, size);
	else
		decoded_size = LZ4_decompress_safe_usingDict(
			(const char *)frames->packed, (char *)frames->decoded, (int)size,
			(int)frames->block_limit, (const char *)window, (int)kept);
	if (decoded_size < 0)
		return false;
	frames->pending = cursor_over(frames->decoded, (size_t)decoded_size);
	if (frames->flags & HAS_CHECKSUM)
		XXH32_update(&frames->checksum, frames->decoded, frames->pending.size);
	return expect(frames, BLOCK_SIZE, WORD);
}

/* False if the part is damaged. */
static bool finish_part(struct frames *frames)
{
	uint32_t word = word_at(frames->field);

	switch (frames->part) {
	case MAGIC:
		return word == FRAME_MAGIC ? expect(frames, FLAGS, FLAG_BYTES)
					   : word >> 4 == SKIPPED_MAGIC >> 4 &&
						     expect(frames, SKIPPED_SIZE, WORD);
	case SKIPPED_SIZE:
		return expect(frames, SKIPPED, word);
	case SKIPPED:
		return expect(frames, MAGIC, WORD);
	case FLAGS:
		return expect(frames, DESCRIPTOR,
			      frames->field[0] & HAS_SIZE ? sizeof(frames->field) : FLAG_BYTES + 1);
	case DESCRIPTOR:
		return begin_frame(frames);
	case BLOCK_SIZE:
		return begin_block(frames, word);
	case BLOCK:
		return decode_block(frames);
	case CHECKSUM:
		return word == XXH32_digest(&frames->checksum) && expect(frames, MAGIC, WORD);
	}
	return false;
}

/* Moves as much as there is, up to `size` bytes, and gives how many. `to` may be NULL. */
static size_t move_bytes(struct cursor *from, uint8_t *to, size_t size)
{
	size = MIN(size, from->size - from->position);
	if (to && size)
		memcpy(to, from->bytes + from->position, size);
	from->position += size;
	return size;
}

void *lz4_frames_start(struct arena *arena)
{
	struct frames *frames = arena_take(arena, sizeof(*frames));

	if (frames)
		*frames = (struct frames){ .arena = arena, .part = MAGIC, .wanted = WORD };
	return frames;
}

bool lz4_frames_step(void *state, struct cursor *input, struct decoder_output *output)
{
	struct frames *frames = state;

	do {
		uint8_t *room = frames->part == BLOCK ? frames->packed : frames->field;

		output->position += move_bytes(&frames->pending, output->bytes + output->position,
					       output->size - output->position);
		if (cursor_has_more(&frames->pending))
			return true;
		frames->gathered +=
			move_bytes(input, frames->part == SKIPPED ? NULL : room + frames->gathered,
				   frames->wanted - frames->gathered);
		if (frames->gathered < frames->wanted)
			return true;
	} while (finish_part(frames));
	return false;
}
