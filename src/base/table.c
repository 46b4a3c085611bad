#include "base/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

/* Each link of a chain is a cache miss, and uthash lets one grow to 10 before it adds buckets. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

/* The key follows the value. */
struct table_entry {
	UT_hash_handle hh;
	uint64_t value[];
};

static struct table_entry *entry_of(const void *value)
{
	return (struct table_entry *)((const char *)value - offsetof(struct table_entry, value));
}

static size_t entry_bytes(const struct table_entry *entry)
{
	return (size_t)((const char *)entry->hh.key - (const char *)entry) + entry->hh.keylen;
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
	struct table_entry *entry;

	HASH_FIND(hh, table->head, key_size ? key : "", key_size, entry);
	return entry ? entry->value : NULL;
}

void *table_add(struct table *table, const void *key, size_t key_size, size_t value_size)
{
	size_t key_offset = roundup(value_size, sizeof(uint64_t));
	struct table_entry *entry = calloc(1, sizeof(*entry) + key_offset + key_size + 1);

	if (!entry)
		return NULL;

	char *own_key = (char *)entry->value + key_offset;
	if (key_size)
		memcpy(own_key, key, key_size);
	HASH_ADD_KEYPTR(hh, table->head, own_key, key_size, entry);
	if (!entry->hh.tbl) {
		free(entry);
		return NULL;
	}
	table->bytes += entry_bytes(entry);
	return entry->value;
}

void *table_ensure(struct table *table, const void *key, size_t key_size, size_t value_size)
{
	void *value = table_find(table, key, key_size);

	return value ? value : table_add(table, key, key_size, value_size);
}

const void *table_key(const void *value)
{
	return entry_of(value)->hh.key;
}

size_t table_key_size(const void *value)
{
	return entry_of(value)->hh.keylen;
}

void table_remove(struct table *table, void *value)
{
	struct table_entry *entry = entry_of(value);

	table->bytes -= entry_bytes(entry);
	HASH_DELETE(hh, table->head, entry);
	free(entry);
}

size_t table_count(const struct table *table)
{
	return HASH_COUNT(table->head);
}

void table_clear(struct table *table)
{
	struct table_entry *entry = table->head;

	HASH_CLEAR(hh, table->head);
	table->bytes = 0;
	while (entry) {
		struct table_entry *next = entry->hh.next;

		free(entry);
		entry = next;
	}
}

void *table_first(const struct table *table)
{
	return table->head ? table->head->value : NULL;
}

void *table_next(const void *value)
{
	struct table_entry *next = entry_of(value)->hh.next;

	return next ? next->value : NULL;
}

const double *next_greatest(const struct table *table, const double *after)
{
	const double *greatest = NULL;
	bool is_later = false;

	table_for_each(double, value, table) {
		if ((!after || *value < *after || (is_later && *value == *after)) &&
		    (!greatest || *value > *greatest))
			greatest = value;
		is_later |= value == after;
	}
	return greatest;
}
