/* The part of the text that says whose time it was: by state, process and thread. */

#include <inttypes.h>

#include "format/report/parts.h"
#include "format/style.h"
#include "profile/labels.h"

#define GROUPS_SHOWN 5

static const struct label_table {
	const char *heading;
	const char *name_key;
	const char *id_key; /* empty if the name alone tells groups apart */
} label_tables[] = {
	{ "States", LABEL_STATE, "" },
	{ "Processes", LABEL_PROCESS, LABEL_PID },
	{ "Threads", LABEL_THREAD, LABEL_TID },
};

struct group_key {
	int64_t id;
	uint64_t name;
};

struct group {
	struct group_key key;
	weight_t weight;
};

typedef VECTOR(struct group) group_list;

static struct group_key key_of(const struct profile *profile, const struct profile_sample *sample,
			       const struct label_table *table)
{
	const struct profile_label *name = label_find(profile, sample->labels, table->name_key);

	if (name && equals(table->name_key, LABEL_PROCESS) &&
	    label_process_title(profile, sample->labels) != profile_string(profile, name->text))
		name = label_find(profile, sample->labels, LABEL_EXECUTABLE);

	return (struct group_key){ .id = label_number(profile, sample->labels, table->id_key),
				   .name = name ? name->text : 0 };
}

static bool add_up(const struct profile *profile, const struct label_table *table,
		   struct pool *keys, group_list *groups)
{
	size_t type = profile_default_type(profile);

	table_for_each(struct profile_sample, sample, &profile->samples) {
		struct group group = { .key = key_of(profile, sample, table) };

		if (!group.key.name || !sample->values[type])
			continue;

		uint32_t number = pool_intern(keys, &group.key, sizeof(group.key));
		if (number == POOL_FAILED ||
		    (number >= groups->count && !vector_push(groups, group)))
			return false;
		groups->items[number].weight += sample->values[type];
	}
	return true;
}

static int compare_groups(const void *left_group, const void *right_group)
{
	const struct group *left = left_group;
	const struct group *right = right_group;

	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	return (left->key.id > right->key.id) - (left->key.id < right->key.id);
}

static void print_groups(const struct report *report, const struct label_table *table,
			 const group_list *groups)
{
	size_t shown = MIN(groups->count, GROUPS_SHOWN);
	weight_t rest = 0;

	report_print_heading(report, table->heading);
	for (const struct group *group = groups->items; group < groups->items + shown; group++) {
		fprintf(report->stream, "  %5.1f%%  ", percent(group->weight, report->total));
		text_print(report->stream,
			   profile_string(report->profile, (uint32_t)group->key.name));
		if (group->key.id)
			fprintf(report->stream, " (%s %" PRId64 ")", table->id_key, group->key.id);
		fputc('\n', report->stream);
	}
	for (size_t i = shown; i < groups->count; i++)
		rest += groups->items[i].weight;
	if (shown < groups->count)
		fprintf(report->stream, "  %5.1f%%  in %zu more\n", percent(rest, report->total),
			groups->count - shown);
}

struct error *report_print_labels(const struct report *report)
{
	size_t process_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(label_tables); i++) {
		struct pool keys = { 0 };
		group_list groups = { 0 };
		bool is_whole = add_up(report->profile, &label_tables[i], &keys, &groups);

		vector_sort(&groups, compare_groups);
		/* With one thread in each process, the threads would repeat the processes. */
		if (is_whole && groups.count > MAX(process_count, 1))
			print_groups(report, &label_tables[i], &groups);
		if (equals(label_tables[i].id_key, LABEL_PID))
			process_count = groups.count;
		pool_clear(&keys);
		vector_free(&groups);
		if (!is_whole)
			return error_oom();
	}
	return NULL;
}
