#include "process/mappings.h"

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const mapping_list *mappings, uint64_t address)
{
	size_t low = 0;
	size_t high = mappings->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (mappings->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *mappings_find(const mapping_list *mappings, uint64_t address)
{
	size_t index = first_after(mappings, address);

	return index < mappings->count && mappings->items[index].start <= address
		       ? &mappings->items[index]
		       : NULL;
}

bool mappings_differ_at(const mapping_list *mappings, const struct mapping *added)
{
	for (size_t i = first_after(mappings, added->start);
	     i < mappings->count && mappings->items[i].start < added->end; i++) {
		const struct mapping *old = &mappings->items[i];

		if (old->file != added->file ||
		    (old->file &&
		     old->start - old->file_offset != added->start - added->file_offset))
			return true;
	}
	return false;
}

static struct mapping part_of(const struct mapping *whole, uint64_t start, uint64_t end,
			      struct file_table *files)
{
	struct mapping part = *whole;

	part.start = start;
	part.end = end;
	part.file_offset += start - whole->start;
	file_table_share(files, part.file);
	return part;
}

void mappings_insert(mapping_list *mappings, struct file_table *files, const struct mapping *added)
{
	struct mapping pieces[3];
	size_t piece_count = 0;
	size_t first = first_after(mappings, added->start);
	size_t end = first;

	while (end < mappings->count && mappings->items[end].start < added->end)
		end++;

	if (mappings->count < MAX_MAPPINGS &&
	    vector_reserve(mappings, mappings->count + ARRAY_SIZE(pieces))) {
		const struct mapping *items = mappings->items;

		if (first < end && items[first].start < added->start)
			pieces[piece_count++] =
				part_of(&items[first], items[first].start, added->start, files);
		pieces[piece_count++] = *added;
		if (first < end && items[end - 1].end > added->end)
			pieces[piece_count++] =
				part_of(&items[end - 1], added->end, items[end - 1].end, files);
	} else {
		file_table_release(files, added->file);
		if (first == end)
			return;
	}

	for (size_t i = first; i < end; i++)
		file_table_release(files, mappings->items[i].file);
	memmove(mappings->items + first + piece_count, mappings->items + end,
		(mappings->count - end) * sizeof(struct mapping));
	memcpy(mappings->items + first, pieces, piece_count * sizeof(struct mapping));
	mappings->count = mappings->count - (end - first) + piece_count;
}

void mappings_copy(mapping_list *copy, const mapping_list *original, struct file_table *files)
{
	if (!vector_append(copy, original->items, original->count))
		return;
	vector_for_each(mapping, copy)
		file_table_share(files, mapping->file);
}

void mappings_clear(mapping_list *mappings, struct file_table *files)
{
	vector_for_each(mapping, mappings)
		file_table_release(files, mapping->file);
	vector_free(mappings);
}
