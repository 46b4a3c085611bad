#include "capture/change_queue.h"

struct timeline_entry {
	struct process_event event;
	uint64_t order; /* keeps events of equal time as they came */
};

void timeline_add(struct timeline *timeline, const struct process_event *event)
{
	struct timeline_entry entry = { *event, timeline->added++ };
	char *path = event->mapping.path ? strdup(event->mapping.path) : NULL;

	entry.event.mapping.path = path;
	if ((event->mapping.path && !path) || !vector_push(&timeline->entries, entry)) {
		free(path);
		timeline->lost_some = true;
	}
	timeline->needs_sorting = true;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
	const struct timeline_entry *left = left_entry;
	const struct timeline_entry *right = right_entry;

	if (left->event.time != right->event.time)
		return left->event.time < right->event.time ? -1 : 1;
	return left->order < right->order ? -1 : 1;
}

static void sort_pending(struct timeline *timeline)
{
	if (timeline->next) {
		timeline->entries.count -= timeline->next;
		memmove(timeline->entries.items, timeline->entries.items + timeline->next,
			timeline->entries.count * sizeof(struct timeline_entry));
		timeline->next = 0;
	}
	vector_sort(&timeline->entries, compare_entries);
	timeline->needs_sorting = false;
}

void timeline_advance(struct timeline *timeline, uint64_t time,
		      void (*deliver)(void *context, const struct process_event *event),
		      void *context)
{
	if (timeline->needs_sorting)
		sort_pending(timeline);
	if (timeline->lost_some) {
		timeline->lost_some = false;
		deliver(context, &(struct process_event){ .type = EVENT_LOST, .time = time });
	}
	while (timeline->next < timeline->entries.count &&
	       timeline->entries.items[timeline->next].event.time <= time) {
		struct process_event *event = &timeline->entries.items[timeline->next++].event;

		deliver(context, event);
		free((char *)event->mapping.path);
	}
}

void timeline_clear(struct timeline *timeline)
{
	for (size_t i = timeline->next; i < timeline->entries.count; i++)
		free((char *)timeline->entries.items[i].event.mapping.path);
	vector_free(&timeline->entries);
	*timeline = (struct timeline){ 0 };
}
