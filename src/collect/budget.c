#include "collect/budget.h"

#define RESERVE_SHARE 4
#define LIGHT_USE_SHARE 8

bool budget_allows(const struct budget *budget, uint64_t space)
{
	if (budget->spent < budget->limit - budget->limit / RESERVE_SHARE)
		return true;

	const size_t *own = table_find(&budget->by_space, &space, sizeof(space));
	return !budget_is_exhausted(budget) && (!own || *own < budget->limit / LIGHT_USE_SHARE);
}

void budget_charge(struct budget *budget, uint64_t space, size_t bytes)
{
	if (!bytes)
		return;

	size_t *own = table_ensure(&budget->by_space, &space, sizeof(space), sizeof(*own));
	budget->spent += bytes;
	if (own)
		*own += bytes;
}

void budget_clear(struct budget *budget)
{
	table_clear(&budget->by_space);
	budget->spent = 0;
}
