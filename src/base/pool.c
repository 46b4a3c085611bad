#include "base/pool.h"

uint32_t pool_intern(struct pool *pool, const void *bytes, size_t size)
{
	uint32_t *number = table_find(&pool->index, bytes, size);

	if (number)
		return *number;
	if (pool->values.count >= POOL_FAILED ||
	    !vector_reserve(&pool->values, pool->values.count + 1))
		return POOL_FAILED;

	number = table_add(&pool->index, bytes, size, sizeof(*number));
	if (!number)
		return POOL_FAILED;
	*number = pool_count(pool);
	pool->values.items[pool->values.count++] = number;
	return *number;
}

const char *pool_string(struct pool *pool, const char *text)
{
	uint32_t number = pool_intern(pool, text, strlen(text));

	return number == POOL_FAILED ? NULL : pool_bytes(pool, number);
}

const void *pool_bytes(const struct pool *pool, uint32_t number)
{
	return table_key(pool->values.items[number]);
}

size_t pool_size(const struct pool *pool, uint32_t number)
{
	return table_key_size(pool->values.items[number]);
}

void pool_clear(struct pool *pool)
{
	table_clear(&pool->index);
	vector_free(&pool->values);
}
