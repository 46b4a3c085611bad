#pragma once

/* A budget shares out the memory for what is recorded. Its last quarter is kept for the processes
 * that have used little, so that one which floods it does not spoil the others' profiles. */

#include "base/table.h"

#define DEFAULT_BUDGET_BYTES (512ULL << 20)

/* A zeroed one, with `limit` set, is unspent. */
struct budget {
	size_t limit;
	size_t spent;
	struct table by_space; /* of size_t */
};

static inline bool budget_is_exhausted(const struct budget *budget)
{
	return budget->spent >= budget->limit;
}

/* Whether a process may add more. */
bool budget_allows(const struct budget *budget, uint64_t space);

void budget_charge(struct budget *budget, uint64_t space, size_t bytes);

/* Makes it unspent again. */
void budget_clear(struct budget *budget);
