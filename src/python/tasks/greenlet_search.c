#include "python/tasks/greenlet_search.h"

#include "base/clock.h"
#include "python/objects/dict.h"

#define STRETCH_BYTES (64 << 10)
#define BLOCK_BYTES 4096
#define OBJECT_ALIGNMENT 16
#define MAX_TYPES 1024
#define MAX_BLOCKS 200000
#define BLOCKS_PER_LISTING 400
/* A block that the allocator has given to other objects often comes back. */
#define SWEEPS_BEFORE_FORGETTING 4

static void list_types(struct greenlet_search *search, struct object_reader *reader)
{
	object_addresses *types = &search->types;

	types->count = 0;
	if (!vector_push(types, search->library.type))
		return;
	for (size_t i = 0; i < types->count; i++) {
		AUTO_ITEMS dict_items references = { 0 };

		dict_read(reader,
			  reader_word(reader, types->items[i] + reader->layout.type_subclasses),
			  MAX_TYPES - types->count, &references);
		vector_for_each(item, &references) {
			uint64_t type = reader_word(reader, item->value + reader->layout.header);

			if (types->count < MAX_TYPES && object_type_at(reader, type) &&
			    !vector_push(types, type))
				break;
		}
	}
	vector_sort(types, compare_words);
}

/* Gives the offset of the next word that is one of the types, in an object's place; or `size`. */
static size_t find_type(const struct greenlet_search *search, const uint64_t *words, size_t offset,
			size_t size)
{
	const object_addresses *types = &search->types;
	uint64_t lowest = types->items[0];
	uint64_t span = types->items[types->count - 1] - lowest;

	for (offset |= sizeof(*words); offset < size; offset += OBJECT_ALIGNMENT) {
		const uint64_t *word = &words[offset / sizeof(*words)];

		if (*word - lowest <= span &&
		    bsearch(word, types->items, types->count, sizeof(*word), compare_words))
			return offset;
	}
	return size;
}

static void keep_blocks(struct greenlet_search *search, uint64_t start, const uint64_t *words,
			size_t size)
{
	for (size_t offset = 0; (offset = find_type(search, words, offset, size)) < size;) {
		uint64_t block = start + offset - offset % BLOCK_BYTES;
		size_t count = table_count(&search->blocks);
		uint32_t *seen = count < MAX_BLOCKS ? table_ensure(&search->blocks, &block,
								   sizeof(block), sizeof(*seen))
						    : NULL;

		if (seen)
			*seen = search->finished_sweeps;
		if (table_count(&search->blocks) > count &&
		    !table_ensure(&search->new_blocks, &block, sizeof(block), 0))
			return;
		offset = block - start + BLOCK_BYTES;
	}
}

static void finish_sweep(struct greenlet_search *search)
{
	search->is_sweeping = false;
	search->finished_sweeps++;
	table_for_each(uint32_t, seen, &search->blocks) {
		if (search->finished_sweeps - *seen > SWEEPS_BEFORE_FORGETTING)
			table_remove(&search->blocks, seen);
	}
}

bool greenlet_search_sweep(struct greenlet_search *search, struct object_reader *reader,
			   uint64_t deadline)
{
	const struct memory *memory = reader->memory;

	table_clear(&search->new_blocks);
	if (!search->library.type && !greenlet_library_find(reader, &search->library))
		return true;
	if (!search->is_sweeping) {
		list_types(search, reader);
		search->is_sweeping =
			search->types.count && heap_sweep_restart(&search->sweep, memory);
	}

	AUTO_FREE uint64_t *words = malloc(STRETCH_BYTES);
	struct address_range stretch;
	while (words && search->is_sweeping) {
		if (!heap_sweep_next(&search->sweep, memory, STRETCH_BYTES, &stretch)) {
			finish_sweep(search);
			return true;
		}

		size_t size = stretch.end - stretch.start;
		if (size && memory_read(memory, stretch.start, words, size))
			keep_blocks(search, stretch.start, words, size);
		if (monotonic_ns() > deadline)
			break;
	}
	return false;
}

/* False if there are more than `limit` in all. */
static bool list_block(const struct greenlet_search *search, struct object_reader *reader,
		       const void *entry, size_t limit, object_addresses *greenlets)
{
	size_t type_offset = reader->runtime->interpreter.layout.object_type;
	uint64_t block = *(const uint64_t *)table_key(entry);
	uint64_t words[BLOCK_BYTES / sizeof(uint64_t)];

	if (!search->types.count || !reader_copy(reader, block, words, sizeof(words)))
		return true;
	for (size_t offset = 0;
	     (offset = find_type(search, words, offset, BLOCK_BYTES)) < BLOCK_BYTES;
	     offset += sizeof(*words)) {
		/* A freed one keeps its type. */
		size_t member = offset + sizeof(*words) + search->library.life_member;

		if (member < BLOCK_BYTES && !words[member / sizeof(*words)])
			continue;
		if (greenlets->count >= limit ||
		    !vector_push(greenlets, block + offset - type_offset))
			return false;
	}
	return true;
}

bool greenlet_search_list(const struct greenlet_search *search, struct object_reader *reader,
			  size_t limit, object_addresses *greenlets)
{
	table_for_each(uint32_t, seen, &search->blocks) {
		if (!list_block(search, reader, seen, limit, greenlets))
			return false;
	}
	return reader->reads_left;
}

bool greenlet_search_list_some(struct greenlet_search *search, struct object_reader *reader,
			       size_t limit, object_addresses *greenlets)
{
	const uint64_t *next = &search->next_to_list;
	const void *entry = table_find(&search->blocks, next, sizeof(*next));

	if (table_count(&search->blocks) <= BLOCKS_PER_LISTING)
		return greenlet_search_list(search, reader, limit, greenlets);
	for (size_t i = 0; i < BLOCKS_PER_LISTING; i++, entry = table_next(entry)) {
		entry = entry ?: table_first(&search->blocks);
		list_block(search, reader, entry, limit, greenlets);
	}
	search->next_to_list = entry ? *(const uint64_t *)table_key(entry) : 0;
	table_for_each(char, added, &search->new_blocks)
		list_block(search, reader, added, limit, greenlets);
	return false;
}

bool greenlet_search_is_new(const struct greenlet_search *search, uint64_t address)
{
	uint64_t block = address - address % BLOCK_BYTES;

	return table_find(&search->new_blocks, &block, sizeof(block));
}

void greenlet_search_clear(struct greenlet_search *search)
{
	vector_free(&search->types);
	heap_sweep_clear(&search->sweep);
	table_clear(&search->blocks);
	table_clear(&search->new_blocks);
	memset(search, 0, sizeof(*search));
}
