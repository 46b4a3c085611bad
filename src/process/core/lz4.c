#include "process/core/lz4.h"

#define FRAME_MAGIC 0x184d2204
#define HISTORY_BYTES (64 << 10)
#define SHORTEST_MATCH 4
#define LENGTH_GOES_ON 15
#define BLOCK_IS_STORED 0x80000000U
#define WORD_BYTES 4
#define FRAME_START_BYTES 6 /* the magic, the flags and the size of blocks */

enum frame_flags {
	HAS_DICTIONARY = 1 << 0,
	HAS_CONTENT_CHECKSUM = 1 << 2,
	HAS_CONTENT_SIZE = 1 << 3,
	HAS_BLOCK_CHECKSUMS = 1 << 4,
	VERSION_BITS = 3 << 6,
	VERSION_ONE = 1 << 6,
};

enum part {
	PART_FRAME_START,
	PART_BLOCK_SIZE,
	PART_BLOCK,
};

/* Each part of the stream is gathered whole, and then acted on. Checksums are skipped. */
struct lz4 {
	struct arena *arena;
	enum part part;
	size_t skipped; /* bytes that have yet to be, before the part */
	size_t wanted;
	size_t gathered;
	uint8_t head[FRAME_START_BYTES];
	uint8_t flags;
	bool is_stored;

	size_t block_capacity;
	uint8_t *block;
	uint8_t *window; /* the history, and then the latest block unpacked */
	size_t window_end;
	size_t delivered;
};

static void expect(struct lz4 *lz4, size_t skipped, enum part part, size_t size)
{
	lz4->skipped = skipped;
	lz4->part = part;
	lz4->wanted = size;
	lz4->gathered = 0;
}

void *lz4_start(struct arena *arena)
{
	struct lz4 *lz4 = arena_take(arena, sizeof(*lz4));

	if (lz4)
		*lz4 = (struct lz4){ .arena = arena, .wanted = FRAME_START_BYTES };
	return lz4;
}

static bool begin_frame(struct lz4 *lz4)
{
	struct cursor head = cursor_over(lz4->head, sizeof(lz4->head));
	uint64_t magic = cursor_unsigned(&head, WORD_BYTES);

	lz4->flags = cursor_byte(&head);
	if (magic != FRAME_MAGIC || (lz4->flags & (VERSION_BITS | HAS_DICTIONARY)) != VERSION_ONE)
		return false;

	size_t capacity = (size_t)256 << 2 * (cursor_byte(&head) >> 4 & 7);
	if (capacity > lz4->block_capacity) {
		lz4->block_capacity = capacity;
		lz4->block = arena_take(lz4->arena, capacity);
		lz4->window = arena_take(lz4->arena, HISTORY_BYTES + capacity);
	}
	lz4->window_end = lz4->delivered = 0;
	expect(lz4, 1 + (lz4->flags & HAS_CONTENT_SIZE ? sizeof(uint64_t) : 0), PART_BLOCK_SIZE,
	       WORD_BYTES);
	return lz4->block && lz4->window;
}

static bool begin_block(struct lz4 *lz4)
{
	struct cursor head = cursor_over(lz4->head, sizeof(lz4->head));
	uint32_t word = (uint32_t)cursor_unsigned(&head, WORD_BYTES);
	size_t size = word & ~BLOCK_IS_STORED;

	lz4->is_stored = word & BLOCK_IS_STORED;
	if (word)
		expect(lz4, 0, PART_BLOCK, size);
	else
		expect(lz4, lz4->flags & HAS_CONTENT_CHECKSUM ? WORD_BYTES : 0, PART_FRAME_START,
		       FRAME_START_BYTES);
	return size <= lz4->block_capacity;
}

static size_t read_length(struct cursor *block, size_t length)
{
	for (bool goes_on = length == LENGTH_GOES_ON; goes_on;) {
		uint8_t more = cursor_byte(block);

		length += more;
		goes_on = more == UINT8_MAX;
	}
	return length;
}

/* A match that overlaps itself repeats a pattern, of which each copy doubles what is at hand. */
static void copy_match(uint8_t *to, size_t distance, size_t length)
{
	const uint8_t *from = to - distance;

	for (uint8_t *end = to + length; to < end;)
		to = mempcpy(to, from, (size_t)MIN(end - to, to - from));
}

static bool unpack_sequences(struct lz4 *lz4)
{
	struct cursor block = cursor_over(lz4->block, lz4->gathered);
	size_t limit = lz4->window_end + lz4->block_capacity;

	for (size_t end = lz4->window_end;;) {
		uint8_t token = cursor_byte(&block);
		size_t length = read_length(&block, token >> 4);
		const uint8_t *literals = cursor_take(&block, length);

		if (!literals || length > limit - end)
			return false;
		memcpy(lz4->window + end, literals, length);
		end += length;
		if (!cursor_has_more(&block)) {
			lz4->window_end = end;
			return true;
		}

		size_t distance = cursor_unsigned(&block, sizeof(uint16_t));
		length = read_length(&block, token & LENGTH_GOES_ON) + SHORTEST_MATCH;
		if (!distance || distance > end || length > limit - end)
			return false;
		copy_match(lz4->window + end, distance, length);
		end += length;
	}
}

static bool unpack_block(struct lz4 *lz4)
{
	size_t kept = MIN(lz4->window_end, HISTORY_BYTES);

	memmove(lz4->window, lz4->window + lz4->window_end - kept, kept);
	lz4->window_end = lz4->delivered = kept;
	if (lz4->is_stored) {
		memcpy(lz4->window + kept, lz4->block, lz4->gathered);
		lz4->window_end += lz4->gathered;
	} else if (!unpack_sequences(lz4)) {
		return false;
	}
	expect(lz4, lz4->flags & HAS_BLOCK_CHECKSUMS ? WORD_BYTES : 0, PART_BLOCK_SIZE, WORD_BYTES);
	return true;
}

/* Whether the part is whole. */
static bool gather(struct lz4 *lz4, struct cursor *input)
{
	uint8_t *room = lz4->part == PART_BLOCK ? lz4->block : lz4->head;
	size_t skipped = MIN(lz4->skipped, input->size - input->position);
	size_t size = MIN(lz4->wanted - lz4->gathered, input->size - input->position - skipped);

	memcpy(room + lz4->gathered, input->bytes + input->position + skipped, size);
	input->position += skipped + size;
	lz4->skipped -= skipped;
	lz4->gathered += size;
	return lz4->gathered == lz4->wanted;
}

bool lz4_step(void *state, struct cursor *input, struct decoder_output *output)
{
	static bool (*const actions[])(struct lz4 *) = { [PART_FRAME_START] = begin_frame,
							 [PART_BLOCK_SIZE] = begin_block,
							 [PART_BLOCK] = unpack_block };
	struct lz4 *lz4 = state;
	size_t size = MIN(lz4->window_end - lz4->delivered, output->size - output->position);

	if (lz4->delivered == lz4->window_end)
		return !gather(lz4, input) || actions[lz4->part](lz4);
	memcpy(output->bytes + output->position, lz4->window + lz4->delivered, size);
	output->position += size;
	lz4->delivered += size;
	return true;
}
