#pragma once

/* A pool stores each distinct byte string once, and numbers them from 0 in order of arrival. */

#include "base/table.h"
#include "base/vector.h"

/* The copies are 8-byte aligned, end in a NUL, and last as long as the pool. A zeroed pool is
 * empty. */
struct pool {
	struct table index;
	VECTOR(const uint32_t *) values;
};

#define POOL_FAILED UINT32_MAX

/* The number of these bytes, or POOL_FAILED when memory runs out. */
MUST_USE uint32_t pool_intern(struct pool *pool, const void *bytes, size_t size);

/* The pool's copy of a string, or NULL when memory runs out. */
MUST_USE const char *pool_string(struct pool *pool, const char *text);

const void *pool_bytes(const struct pool *pool, uint32_t number);
size_t pool_size(const struct pool *pool, uint32_t number);

static inline uint32_t pool_count(const struct pool *pool)
{
	return (uint32_t)pool->values.count;
}

void pool_clear(struct pool *pool);
