#include "runtime/v8/checked_reads.h"

#define PIECE_BYTES 512
#define MAX_NOTED_BYTES (32 << 20)

static bool read_noted(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct checked_reads *reads = memory->context;
	bool is_read = reads->bytes.count + size <= MAX_NOTED_BYTES &&
		       memory_read(&reads->cached, address, buffer, size);

	reads->has_failed |= !is_read || !vector_append(&reads->bytes, buffer, size) ||
			     !vector_push(&reads->reads, (struct noted_read){ address, size });
	return is_read;
}

struct checked_reads *checked_reads_new(struct memory source)
{
	struct checked_reads *reads = malloc(sizeof(*reads));

	if (!reads)
		return NULL;
	memset(reads, 0, offsetof(struct checked_reads, cache));
	reads->memory = (struct memory){ read_noted, source.tid, reads, source.remains };
	reads->cached = page_cache_over(&reads->cache, source);
	return reads;
}

void checked_reads_begin(struct checked_reads *reads)
{
	reads->reads.count = reads->bytes.count = 0;
	reads->has_failed = false;
}

bool checked_reads_hold(struct checked_reads *reads)
{
	const uint8_t *expected = reads->bytes.items;

	reads->cached = page_cache_over(&reads->cache, reads->cache.source);
	if (reads->has_failed)
		return false;
	vector_for_each(read, &reads->reads) {
		for (size_t done = 0, size; done < read->size; done += size, expected += size) {
			uint8_t piece[PIECE_BYTES];

			size = MIN(read->size - done, sizeof(piece));
			if (!memory_read(&reads->cached, read->address + done, piece, size) ||
			    memcmp(piece, expected, size) != 0)
				return false;
		}
	}
	return true;
}

void checked_reads_free(struct checked_reads *reads)
{
	if (!reads)
		return;
	vector_free(&reads->reads);
	vector_free(&reads->bytes);
	free(reads);
}
