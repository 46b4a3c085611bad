#include "process/core/packed_file.h"

#include <lz4.h>
#include <sys/mman.h>

#include "base/table.h"
#include "base/vector.h"

#define BLOCK_BYTES (64 << 10)
#define INPUT_BYTES (128 << 10)
#define CACHED_BLOCKS 512

/* Objects that are read together mostly lie together, so a block's neighbours are kept too. */
#define NEIGHBOUR_BLOCKS 8

/* Room for the largest windows that zstd and xz use unasked. Only what is used takes memory. */
#define ARENA_BYTES (160 << 20)

#define BOOKMARK_BUDGET_BYTES (48 << 20)
/* Bookmarks are at least this many times their state's size apart, to cost less than decoding. */
#define BOOKMARK_SPACING 4
#define LEAST_INTERVAL_BLOCKS 32

struct bookmark {
	uint64_t block; /* the next that the decoder gives */
	uint64_t input_offset;
	size_t arena_used;
	void *packed_arena;
	size_t packed_size;
};

struct packed_file {
	int fd;
	const struct decoder *decoder;
	struct arena arena;
	void *state;
	uint64_t next_block; /* UINT64_MAX if the decoder cannot go on */
	struct cursor input;
	uint64_t input_offset; /* of the start of `input` */

	uint64_t size; /* as far as it has been decoded */
	bool has_ended;
	bool is_damaged;
	VECTOR(uint8_t) zero_blocks; /* a bit for each */

	VECTOR(struct bookmark) bookmarks;
	size_t bookmark_bytes;
	uint64_t interval_blocks;

	struct table cache; /* of struct cached_block, by number */
	uint64_t use_count;
	uint8_t input_bytes[INPUT_BYTES];
	uint8_t block[BLOCK_BYTES];
};

struct cached_block {
	uint64_t used_at; /* 0 if it was only passed on the way to another */
	uint8_t bytes[BLOCK_BYTES];
};

static const uint8_t zeroes[BLOCK_BYTES];

static void thin_bookmarks(struct packed_file *file)
{
	size_t kept = 0;

	for (size_t i = 0; i < file->bookmarks.count; i++) {
		struct bookmark *bookmark = &file->bookmarks.items[i];

		if (i % 2 == 0) {
			file->bookmarks.items[kept++] = *bookmark;
			continue;
		}
		file->bookmark_bytes -= bookmark->packed_size;
		free(bookmark->packed_arena);
	}
	file->bookmarks.count = kept;
	file->interval_blocks *= 2;
}

/* False without memory. */
static bool add_bookmark(struct packed_file *file)
{
	int bound = LZ4_compressBound((int)file->arena.used);
	AUTO_FREE void *room = malloc((size_t)bound);
	size_t size = room ? (size_t)LZ4_compress_default((const char *)file->arena.bytes, room,
							  (int)file->arena.used, bound)
			   : 0;
	struct bookmark bookmark = { file->next_block, file->input_offset + file->input.position,
				     file->arena.used, NULL, size };

	if (!size || !vector_reserve(&file->bookmarks, file->bookmarks.count + 1) ||
	    !(bookmark.packed_arena = malloc(size)))
		return false;
	memcpy(bookmark.packed_arena, room, size);
	file->bookmarks.items[file->bookmarks.count++] = bookmark;
	file->bookmark_bytes += size;
	if (file->bookmark_bytes > BOOKMARK_BUDGET_BYTES)
		thin_bookmarks(file);
	return true;
}

static void add_bookmark_if_due(struct packed_file *file)
{
	uint64_t last = file->bookmarks.items[file->bookmarks.count - 1].block;

	file->interval_blocks =
		MAX(file->interval_blocks, file->arena.used * BOOKMARK_SPACING / BLOCK_BYTES);
	if (file->next_block >= last + file->interval_blocks && !add_bookmark(file))
		file->interval_blocks *= 2;
}

/* Brings the decoder to `block` or before it. */
static bool approach(struct packed_file *file, uint64_t block)
{
	size_t count = vector_count_while(each, &file->bookmarks, each->block <= block);
	const struct bookmark *bookmark = &file->bookmarks.items[count - 1];

	if (file->next_block >= bookmark->block && file->next_block <= block)
		return true;
	file->next_block = UINT64_MAX;
	if (LZ4_decompress_safe(bookmark->packed_arena, (char *)file->arena.bytes,
				(int)bookmark->packed_size,
				(int)bookmark->arena_used) != (int)bookmark->arena_used)
		return false;
	file->arena.used = bookmark->arena_used;
	file->next_block = bookmark->block;
	file->input_offset = bookmark->input_offset;
	file->input = cursor_over(file->input_bytes, 0);
	return true;
}

static void refill(struct packed_file *file)
{
	file->input_offset += file->input.size;

	ssize_t size = pread(file->fd, file->input_bytes, INPUT_BYTES, (off_t)file->input_offset);
	file->input = cursor_over(file->input_bytes, (size_t)MAX(size, 0));
}

/* Fills `file->block`, and gives its size. */
static size_t decode_block(struct packed_file *file)
{
	struct decoder_output output = { file->block, BLOCK_BYTES, 0 };
	bool goes_on = true;

	while (goes_on && output.position < output.size) {
		if (!cursor_has_more(&file->input))
			refill(file);

		size_t before = file->input.position + output.position;
		bool is_sound = file->decoder->step(file->state, &file->input, &output);
		file->is_damaged |= !is_sound;
		goes_on = is_sound && file->input.position + output.position > before;
	}
	file->next_block = goes_on ? file->next_block + 1 : UINT64_MAX;
	return output.position;
}

static bool is_zero_block(const struct packed_file *file, uint64_t block)
{
	return block / 8 < file->zero_blocks.count &&
	       file->zero_blocks.items[block / 8] >> block % 8 & 1;
}

static void note_new_block(struct packed_file *file, uint64_t block, size_t size)
{
	file->size += size;
	file->has_ended = file->next_block == UINT64_MAX;
	if (block / 8 == file->zero_blocks.count)
		(void)!vector_push(&file->zero_blocks, 0);
	if (block / 8 < file->zero_blocks.count && memcmp(file->block, zeroes, size) == 0)
		file->zero_blocks.items[block / 8] |= 1 << block % 8;
	if (!file->has_ended)
		add_bookmark_if_due(file);
}

static void drop_least_used(struct packed_file *file)
{
	struct cached_block *oldest = table_first(&file->cache);

	table_for_each(struct cached_block, each, &file->cache) {
		if (each->used_at < oldest->used_at)
			oldest = each;
	}
	table_remove(&file->cache, oldest);
}

/* A small file thus gets into the cache whole, and is decoded only once. */
static void keep_block(struct packed_file *file, uint64_t block, bool is_wanted)
{
	bool is_full = table_count(&file->cache) == CACHED_BLOCKS;

	if ((is_full && !is_wanted) || is_zero_block(file, block) ||
	    table_find(&file->cache, &block, sizeof(block)))
		return;
	if (is_full)
		drop_least_used(file);

	struct cached_block *cached =
		table_add(&file->cache, &block, sizeof(block), sizeof(*cached));
	if (!cached)
		return;
	cached->used_at = is_wanted ? ++file->use_count : 0;
	memcpy(cached->bytes, file->block, BLOCK_BYTES);
}

static void decode_around(struct packed_file *file, uint64_t wanted)
{
	if (!approach(file, wanted))
		return;
	while (file->next_block <= wanted + NEIGHBOUR_BLOCKS) {
		uint64_t block = file->next_block;
		size_t size = decode_block(file);

		if (!file->has_ended && block * BLOCK_BYTES == file->size)
			note_new_block(file, block, size);
		else if (size < BLOCK_BYTES && block * BLOCK_BYTES + size != file->size)
			return; /* The file has changed since. */
		keep_block(file, block, block + NEIGHBOUR_BLOCKS >= wanted);
	}
}

uint64_t packed_file_measure(struct packed_file *file, uint64_t limit)
{
	if (!file->has_ended && file->size < limit)
		decode_around(file, limit / BLOCK_BYTES);
	return MIN(file->size, limit);
}

static const uint8_t *find_block(struct packed_file *file, uint64_t block)
{
	if (is_zero_block(file, block))
		return zeroes;
	if (!table_find(&file->cache, &block, sizeof(block)))
		decode_around(file, block);

	struct cached_block *cached = table_find(&file->cache, &block, sizeof(block));
	if (!cached)
		return NULL;
	cached->used_at = ++file->use_count;
	return cached->bytes;
}

bool packed_file_read(struct packed_file *file, uint64_t offset, void *buffer, size_t size)
{
	uint64_t end = offset + size;

	if (end < offset || packed_file_measure(file, end) < end)
		return false;
	while (offset < end) {
		const uint8_t *bytes = find_block(file, offset / BLOCK_BYTES);
		size_t part = MIN(end - offset, BLOCK_BYTES - offset % BLOCK_BYTES);

		if (!bytes)
			return false;
		buffer = mempcpy(buffer, bytes + offset % BLOCK_BYTES, part);
		offset += part;
	}
	return true;
}

bool packed_file_is_damaged(const struct packed_file *file)
{
	return file->is_damaged;
}

bool packed_file_has_too_large_window(const struct packed_file *file)
{
	return file->arena.was_too_small;
}

struct packed_file *packed_file_new(int fd, const struct decoder *decoder)
{
	struct packed_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	file->fd = fd;
	file->decoder = decoder;
	file->interval_blocks = LEAST_INTERVAL_BLOCKS;

	void *room = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (room != MAP_FAILED) {
		file->arena = (struct arena){ .bytes = room, .capacity = ARENA_BYTES };
		file->state = decoder->start(&file->arena);
	}
	if (file->state && add_bookmark(file))
		return file;
	packed_file_free(file);
	return NULL;
}

void packed_file_free(struct packed_file *file)
{
	if (!file)
		return;
	if (file->arena.bytes)
		munmap(file->arena.bytes, file->arena.capacity);
	vector_for_each(bookmark, &file->bookmarks)
		free(bookmark->packed_arena);
	vector_free(&file->bookmarks);
	vector_free(&file->zero_blocks);
	table_clear(&file->cache);
	free(file);
}
