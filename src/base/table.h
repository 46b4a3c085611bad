#pragma once

/* A hash table from byte strings to values that it owns. */

#include "base/util.h"

/* Keys are hashed and then compared in full, so a struct used as a key must have no padding. A
 * value stays at its address until it is removed. A zeroed table is empty. */
struct table {
	struct table_entry *head;
	size_t bytes; /* that its entries take */
};

/* NULL if absent. */
void *table_find(const struct table *table, const void *key, size_t key_size);

/* Adds a zeroed value under a key that is not in the table. NULL when memory runs out. */
MUST_USE void *table_add(struct table *table, const void *key, size_t key_size, size_t value_size);

/* The value under `key`, added as zeroes if absent. NULL when memory runs out. */
MUST_USE void *table_ensure(struct table *table, const void *key, size_t key_size,
			    size_t value_size);

/* The table's own copy of a value's key: 8-byte aligned, and followed by a NUL. */
const void *table_key(const void *value);
size_t table_key_size(const void *value);

void table_remove(struct table *table, void *value);
size_t table_count(const struct table *table);

/* Removes every value, without looking inside them. */
void table_clear(struct table *table);

/* Both give NULL at the end. */
void *table_first(const struct table *table);
void *table_next(const void *value);

/* Visits values in the order they were added. The current one may be removed. */
#define table_for_each(type, value, table)                            \
	for (typeof(type) *value = table_first(table), *value##_next; \
	     (value) && (value##_next = table_next(value), true); (value) = value##_next)

/* The greatest value in a table of doubles that is less than `*after`, or equal and later in the
 * table. Without `after`, the greatest. NULL if there is none. */
const double *next_greatest(const struct table *table, const double *after);
