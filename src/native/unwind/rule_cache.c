#include "native/unwind/rule_cache.h"

/* Together under 4 MiB. */
#define MAX_KEYS (1 << 16)
#define MAX_DISTINCT_RULES ((1280 << 10) / sizeof(struct unwind_rule))

#define FIRST_CAPACITY 64

_Static_assert(sizeof(struct unwind_rule) ==
		       8 + sizeof(struct recovery[REGISTER_COUNT + 1]) + sizeof(void *),
	       "rules are compared as bytes, so they must have no padding");

static bool grow(struct rule_cache *cache)
{
	struct rule_cache larger = *cache;

	larger.capacity = MAX(2 * cache->capacity, FIRST_CAPACITY);
	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < cache->capacity; i++) {
		if (cache->slots[i].rule)
			*rule_cache_slot(&larger, cache->slots[i].key) = cache->slots[i];
	}
	free(cache->slots);
	*cache = larger;
	return true;
}

void rule_cache_add(struct rule_cache *cache, uint64_t key, const struct unwind_rule *rule)
{
	if (cache->count == MAX_KEYS || table_count(&cache->distinct) == MAX_DISTINCT_RULES)
		rule_cache_clear(cache);
	if (2 * cache->count == cache->capacity && !grow(cache))
		return;

	void *entry = table_ensure(&cache->distinct, rule, sizeof(*rule), 0);
	if (!entry)
		return;
	*rule_cache_slot(cache, key) = (struct rule_slot){ key, table_key(entry) };
	cache->count++;
}

void rule_cache_clear(struct rule_cache *cache)
{
	table_clear(&cache->distinct);
	free(cache->slots);
	*cache = (struct rule_cache){ 0 };
}
