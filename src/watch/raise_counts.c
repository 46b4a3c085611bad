#include "watch/raise_counts.h"

#include "capture/watch_programs.h"

/* NULL without memory. */
static struct raising_line *line_of(struct raise_counts *counts, uint32_t rule,
				    const struct frame *place, const struct event *event)
{
	struct raising_line first = {
		.rule = rule,
		.line = place->line,
		.file = pool_string(&counts->strings, place->file),
		.function = pool_string(&counts->strings, place->short_name),
		.qualname = pool_string(&counts->strings, place->name),
		.type = pool_string(&counts->strings, event->exception.type),
		.number = event->number,
	};
	uintptr_t key[] = { rule, first.line, (uintptr_t)first.file, (uintptr_t)first.qualname,
			    (uintptr_t)first.type };
	struct raising_line *line =
		first.file && first.function && first.qualname && first.type
			? table_ensure(&counts->lines, key, sizeof(key), sizeof(*line))
			: NULL;

	if (line && !line->number)
		*line = first;
	return line;
}

bool raise_counts_note(struct raise_counts *counts, uint32_t rule, uint64_t site,
		       const struct frame *place, const struct event *event)
{
	struct raising_line **entry = table_find(&counts->sites, &site, sizeof(site));

	/* Sites for which BPF had no room have events too, and there may be no end of them. */
	if (!entry && table_count(&counts->sites) >= 2 * (size_t)MAX_RAISE_SITES)
		return true;
	if (!entry) {
		struct raising_line *line = line_of(counts, rule, place, event);

		entry = line ? table_add(&counts->sites, &site, sizeof(site), sizeof(void *))
			     : NULL;
		if (!entry)
			return false;
		*entry = line;
	}
	(*entry)->reported++;
	return true;
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct raising_line *first = left;
	const struct raising_line *second = right;

	if (first->count != second->count)
		return first->count < second->count ? 1 : -1;
	return (first->number > second->number) - (first->number < second->number);
}

bool raise_counts_list(const struct raise_counts *counts, const struct programs *programs,
		       uint32_t rule, raising_lines *lines)
{
	table_for_each(struct raising_line, line, &counts->lines)
		line->count = 0;
	table_for_each(struct raising_line *, entry, &counts->sites) {
		if ((*entry)->rule == rule)
			(*entry)->count += watch_programs_raises_at(
				programs, *(const uint64_t *)table_key(entry));
	}
	table_for_each(struct raising_line, line, &counts->lines) {
		if (line->count && !vector_push(lines, *line))
			return false;
	}
	vector_sort(lines, most_frequent_first);
	return true;
}

void raise_counts_clear(struct raise_counts *counts)
{
	table_clear(&counts->sites);
	table_clear(&counts->lines);
	pool_clear(&counts->strings);
}
