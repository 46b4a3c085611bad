#include "capture/change_queue.h"

#include "base/clock.h"

struct change_queue_entry {
	struct process_change change;
	uint64_t order; /* keeps changes of equal time as they came */
};

void change_queue_add(struct change_queue *changes, const struct process_change *change)
{
	struct change_queue_entry entry = { *change, changes->added++ };
	char *path = change->mapping.path ? strdup(change->mapping.path) : NULL;

	entry.change.mapping.path = path;
	if ((change->mapping.path && !path) || !vector_push(&changes->entries, entry)) {
		free(path);
		changes->lost_some = true;
	}
	changes->needs_sorting = true;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
	const struct change_queue_entry *left = left_entry;
	const struct change_queue_entry *right = right_entry;

	if (left->change.time != right->change.time)
		return left->change.time < right->change.time ? -1 : 1;
	return left->order < right->order ? -1 : 1;
}

static void sort_pending(struct change_queue *changes)
{
	if (changes->next) {
		changes->entries.count -= changes->next;
		memmove(changes->entries.items, changes->entries.items + changes->next,
			changes->entries.count * sizeof(struct change_queue_entry));
		changes->next = 0;
	}
	vector_sort(&changes->entries, compare_entries);
	changes->needs_sorting = false;
}

void change_queue_advance(struct change_queue *changes, uint64_t time,
			  void (*deliver)(void *context, const struct process_change *change),
			  void *context)
{
	if (changes->needs_sorting)
		sort_pending(changes);
	if (changes->lost_some) {
		changes->lost_some = false;
		deliver(context, &(struct process_change){ .type = CHANGE_LOST,
							   .time = time,
							   .maps_lost_until = monotonic_ns() });
	}
	while (changes->next < changes->entries.count &&
	       changes->entries.items[changes->next].change.time <= time) {
		struct process_change *change = &changes->entries.items[changes->next++].change;

		deliver(context, change);
		free((char *)change->mapping.path);
	}
}

void change_queue_clear(struct change_queue *changes)
{
	for (size_t i = changes->next; i < changes->entries.count; i++)
		free((char *)changes->entries.items[i].change.mapping.path);
	vector_free(&changes->entries);
	*changes = (struct change_queue){ 0 };
}
