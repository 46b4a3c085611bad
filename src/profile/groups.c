#include "profile/groups.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/marker.h"
#include "profile/compare.h"
#include "profile/labels.h"
#include "profile/service.h"
#include "profile/transfer.h"

#define MAX_GROUP_FRAME (2 * MAX_GROUP_TITLE)

const struct grouping usual_groupings[USUAL_GROUPING_COUNT] = {
	[BY_PROCESS] = { { LABEL_PROCESS }, 1 },
	[BY_CONTAINER] = { { LABEL_CONTAINER }, 1 },
	[BY_UNIT] = { { LABEL_UNIT }, 1 },
};

const struct grouping *usual_grouping_like(const struct grouping *grouping)
{
	for (size_t i = 0; grouping->count == 1 && i < USUAL_GROUPING_COUNT; i++) {
		if (grouping_has_key(grouping, usual_groupings[i].keys[0]))
			return &usual_groupings[i];
	}
	return NULL;
}

const char *label_value(const struct profile *profile, uint32_t set, const char *key,
			char room[MAX_GROUP_TITLE])
{
	const struct profile_label *label = label_find(profile, set, key);
	const struct service_naming naming = { .source = service_source_by_key(key) };

	if (!label && naming.source < SERVICE_SOURCE_COUNT) {
		AUTO_FREE char *name = service_of(profile, set, &naming).name;

		snprintf(room, MAX_GROUP_TITLE, "%s", name ?: "");
		return room;
	}
	if (!label || label->text)
		return label ? profile_string(profile, label->text) : "";
	snprintf(room, MAX_GROUP_TITLE, "%" PRId64, label->number);
	return room;
}

/* Most pods have a container with a name like "app", so the namespace goes with it. */
static const char *within_namespace(const struct profile *profile, uint32_t set, const char *name,
				    char room[MAX_GROUP_TITLE])
{
	const char *namespace = label_text(profile, set, LABEL_NAMESPACE);

	snprintf(room, MAX_GROUP_TITLE, "%s%s%s", namespace, *namespace ? "/" : "", name);
	return room;
}

const char *label_name_for_id(const struct profile *profile, uint32_t set, const char *key)
{
	if (equals(key, LABEL_CONTAINER))
		return label_text(profile, set, LABEL_CONTAINER_NAME);
	return equals(key, LABEL_POD) ? label_text(profile, set, LABEL_POD_NAME) : "";
}

const char *label_title(const struct profile *profile, uint32_t set, const char *key,
			char room[MAX_GROUP_TITLE])
{
	const char *name = label_name_for_id(profile, set, key);

	if (equals(key, LABEL_PROCESS) && *label_text(profile, set, key))
		return label_process_title(profile, set);
	if (*name)
		return within_namespace(profile, set, name, room);
	if (!equals(key, LABEL_CONTAINER))
		return label_value(profile, set, key, room);

	const char *id = label_text(profile, set, key);
	bool is_hexadecimal = !id[strspn(id, HEX_DIGITS)];
	snprintf(room, MAX_GROUP_TITLE, "%.*s", is_hexadecimal ? SHORT_CONTAINER_ID : INT32_MAX,
		 id);
	return room;
}

bool label_is_a_title(const struct profile *profile, uint32_t set, const char *key)
{
	return (equals(key, LABEL_CONTAINER_NAME) && label_find(profile, set, LABEL_CONTAINER)) ||
	       (equals(key, LABEL_POD_NAME) && label_find(profile, set, LABEL_POD));
}

const char *group_title(const struct profile *profile, uint32_t set,
			const struct grouping *grouping, char room[MAX_GROUP_TITLE])
{
	char part[MAX_GROUP_TITLE];

	*room = '\0';
	for (size_t i = 0; i < grouping->count; i++) {
		const char *title = label_title(profile, set, grouping->keys[i], part);
		size_t length = strlen(room);

		snprintf(room + length, MAX_GROUP_TITLE - length, "%s%s%s", i ? ", " : "",
			 *title ? "" : "no ", *title ? title : grouping->keys[i]);
	}
	return room;
}

static bool is_group(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location(profile, id);

	if (location->line_count != 1)
		return false;

	const struct profile_function *function =
		profile_function(profile, (uint32_t)location->lines[0].function);
	return frame_is_group(&(struct frame){
		FRAME_MARKER, .system_name = profile_string(profile, function->system_name) });
}

size_t profile_group_depth(const struct profile *profile, uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(profile, stack, &depth);
	size_t count = 0;

	while (count + 1 < depth && is_group(profile, locations[depth - 1 - count]))
		count++;
	return count;
}

uint32_t profile_intern_called_by(struct profile *profile, uint32_t stack, const uint32_t *callers,
				  size_t count)
{
	size_t depth = 0;
	const uint32_t *locations = stack ? profile_stack(profile, stack, &depth) : NULL;
	AUTO_FREE uint32_t *joined = profile_scratch(profile, depth + count, sizeof(*joined));

	if (!locations || !joined)
		return 0;
	memcpy(mempcpy(joined, locations, depth * sizeof(*joined)), callers,
	       count * sizeof(*joined));
	return profile_intern_stack(profile, joined, depth + count);
}

struct grouper {
	const struct grouping *grouping;
	struct transfer transfer;
	uint32_t *groups;           /* by old label set: a stack of its group frames */
	VECTOR(uint32_t) locations; /* of the stack in hand */
};

static uint32_t intern_groups(struct grouper *grouper, uint32_t set)
{
	const struct grouping *grouping = grouper->grouping;
	char names[MAX_GROUP_KEYS][MAX_GROUP_FRAME];
	struct frame frames[MAX_GROUP_KEYS];
	char room[MAX_GROUP_TITLE];

	for (size_t i = 0; i < grouping->count; i++) {
		const char *key = grouping->keys[i];
		const char *title = label_title(grouper->transfer.from, set, key, room);

		snprintf(names[i], sizeof(names[i]), "[%.80s %.*s]", *title ? key : "no",
			 MAX_GROUP_TITLE, *title ? title : key);
		frames[i] = group_frame(names[i]);
	}
	return profile_intern_frames(grouper->transfer.to, frames, grouping->count);
}

/* 0 without memory. */
static uint32_t group_stack(struct grouper *grouper, uint32_t stack, uint32_t set)
{
	struct transfer *transfer = &grouper->transfer;
	size_t depth;
	const uint32_t *locations = profile_stack(transfer->from, stack, &depth);

	grouper->groups[set] = grouper->groups[set] ?: intern_groups(grouper, set);
	if (!grouper->groups[set] || !vector_reserve(&grouper->locations, depth + MAX_GROUP_KEYS))
		return 0;

	size_t count;
	const uint32_t *groups = profile_stack(transfer->to, grouper->groups[set], &count);
	if (!depth && count) {
		const struct frame nothing = frame_named(FRAME_MARKER, "[no frames]");

		return profile_intern_called_by(transfer->to,
						profile_intern_frames(transfer->to, &nothing, 1),
						groups, count);
	}
	depth -= profile_group_depth(transfer->from, stack);
	for (size_t i = 0; i < depth; i++)
		grouper->locations.items[i] = transfer_location(transfer, locations[i]);
	memcpy(grouper->locations.items + depth, groups, count * sizeof(*groups));
	return profile_intern_stack(transfer->to, grouper->locations.items, depth + count);
}

static struct error *group(struct grouper *grouper, struct profile *to, const struct profile *from)
{
	struct transfer *transfer = &grouper->transfer;

	grouper->groups = calloc(pool_count(&from->label_sets) + 1, sizeof(uint32_t));
	if (!grouper->groups || !vector_append(&to->spans, from->spans.items, from->spans.count))
		return error_oom();
	TRY(transfer_init(transfer, to, from) ?: transfer_header(transfer));
	table_for_each(struct profile_sample, sample, &from->samples) {
		uint32_t stack = group_stack(grouper, sample->stack, sample->labels);

		TRY(stack ? profile_add_sample(to, stack, transfer_labels(transfer, sample->labels),
					       sample->values)
			  : error_oom());
	}
	vector_for_each(span, &to->spans) {
		span->stack = group_stack(grouper, span->stack, span->labels);
		span->labels = transfer_labels(transfer, span->labels);
		if (!span->stack)
			return error_oom();
	}
	return profile_check(to);
}

struct error *profile_group(const struct profile *profile, const struct grouping *grouping,
			    struct profile **out)
{
	struct grouper grouper = { .grouping = grouping };
	struct profile *grouped = profile_new_blank();
	struct error *error = grouped ? group(&grouper, grouped, profile) : error_oom();

	transfer_clear(&grouper.transfer);
	free(grouper.groups);
	vector_free(&grouper.locations);
	if (error)
		profile_free(grouped);
	else
		*out = grouped;
	return error;
}

/* Each side of a comparison counts by itself: a program that was renamed is still to be compared.
 */
bool profile_needs_grouping(const struct profile *profile)
{
	char first[2][MAX_GROUP_TITLE] = { "", "" };
	char room[MAX_GROUP_TITLE];
	bool has_several = false;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (profile_group_depth(profile, sample->stack))
			return false;
		if (has_several)
			continue;

		const char *title = label_title(profile, sample->labels, LABEL_PROCESS, room);
		char *known = first[profile_is_base_sample(profile, sample)];
		if (!*known)
			snprintf(known, MAX_GROUP_TITLE, "%s", title);
		has_several = *title && strncmp(title, known, MAX_GROUP_TITLE - 1) != 0;
	}
	return has_several;
}
