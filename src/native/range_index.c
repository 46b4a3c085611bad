#include "native/range_index.h"

#define BLOCK_RANGES 32
#define MIN_RANGES_TO_SORT 64

bool range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value)
{
	if (size == 0 || size > UINT32_MAX || start + size < start)
		return true;
	return vector_push(&index->ranges, (struct range){ start, (uint32_t)size, value });
}

void range_index_clear(struct range_index *index)
{
	vector_free(&index->ranges);
	vector_free(&index->reach);
	index->sorted = 0;
}

static void sort_by_byte(struct range *ranges, struct range *spare, size_t count, int shift)
{
	size_t places[UINT8_MAX + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(ranges[i].start >> shift) + 1]++;
	for (size_t byte = 1; byte <= UINT8_MAX; byte++)
		places[byte] += places[byte - 1];
	for (size_t i = 0; i < count; i++)
		spare[places[(uint8_t)(ranges[i].start >> shift)]++] = ranges[i];
	memcpy(ranges, spare, count * sizeof(*ranges));
}

/* A radix sort, since qsort() would be most of the cost of naming a frame in a large library.
 * Without memory the ranges stay as they are, and searches are merely slow. */
static void sort(struct range_index *index)
{
	struct range *ranges = index->ranges.items;
	size_t count = index->ranges.count;
	AUTO_FREE struct range *spare = calloc(count, sizeof(*spare));
	uint64_t differing_bits = 0;
	uint64_t reach = 0;

	if (!spare || !vector_reserve(&index->reach, count / BLOCK_RANGES + 1))
		return;
	for (size_t i = 0; i < count; i++)
		differing_bits |= ranges[i].start ^ ranges[0].start;
	for (int shift = 0; shift < 64; shift += 8) {
		if ((uint8_t)(differing_bits >> shift))
			sort_by_byte(ranges, spare, count, shift);
	}
	for (size_t i = 0; i < count; i++) {
		reach = MAX(reach, ranges[i].start + ranges[i].size);
		index->reach.items[i / BLOCK_RANGES] = reach;
	}
	index->sorted = count;
}

struct range_search range_index_search(struct range_index *index, uint64_t address)
{
	if (index->ranges.count - index->sorted >= MIN_RANGES_TO_SORT + index->sorted / 16)
		sort(index);

	size_t low = 0;
	for (size_t high = index->sorted; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (index->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct range_search){ index, address, index->ranges.count - index->sorted, low };
}

const struct range *range_search_next(struct range_search *search)
{
	const struct range_index *index = search->index;

	for (;;) {
		size_t next;

		if (search->unsorted_left)
			next = index->sorted + --search->unsorted_left;
		else if (search->sorted_left &&
			 index->reach.items[(search->sorted_left - 1) / BLOCK_RANGES] >
				 search->address)
			next = --search->sorted_left;
		else
			return NULL;

		const struct range *range = &index->ranges.items[next];
		if (search->address - range->start < range->size)
			return range;
	}
}

const struct range *range_index_lowest(struct range_index *index, uint64_t address)
{
	struct range_search search = range_index_search(index, address);
	const struct range *lowest = NULL;

	for (const struct range *range; (range = range_search_next(&search));) {
		if (!lowest || range->value < lowest->value)
			lowest = range;
	}
	return lowest;
}
