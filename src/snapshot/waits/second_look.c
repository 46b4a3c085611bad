#include "snapshot/waits/second_look.h"

/* One that waits for the GIL wakes every few milliseconds, but cannot get past a holder that has
 * not run. */
static bool has_stayed(const struct thread_snapshot *then, const struct thread_snapshot *now)
{
	if (then->gil == GIL_WAITING && !then->wait.is_binding)
		return now->gil == GIL_WAITING;
	return then->switches == now->switches && then->state == now->state;
}

static bool holds(const thread_cycle *cycle, const struct snapshot *first,
		  const struct snapshot *later)
{
	bool is_found = false;

	vector_for_each(other, &later->deadlocks)
		is_found |=
			other->count == cycle->count &&
			!memcmp(other->items, cycle->items, cycle->count * sizeof(*cycle->items));
	for (size_t i = 0; is_found && i < cycle->count; i++)
		is_found = has_stayed(snapshot_find_thread(first, cycle->items[i]),
				      snapshot_find_thread(later, cycle->items[i]));
	return is_found;
}

void second_look_compare(struct snapshot *first, const struct snapshot *later)
{
	size_t kept = 0;

	vector_for_each(cycle, &first->deadlocks) {
		if (holds(cycle, first, later))
			first->deadlocks.items[kept++] = *cycle;
		else
			vector_free(cycle);
	}
	first->deadlocks.count = kept;
}
