#include "profile/transfer.h"

static uint32_t *new_map(const struct pool *pool)
{
	return calloc(pool_count(pool) + 1, sizeof(uint32_t));
}

struct error *transfer_init(struct transfer *transfer, struct profile *to,
			    const struct profile *from)
{
	*transfer = (struct transfer){
		.to = to,
		.from = from,
		.strings = new_map(&from->strings),
		.mappings = new_map(&from->mappings),
		.functions = new_map(&from->functions),
		.locations = new_map(&from->locations),
		.stacks = new_map(&from->stacks),
		.label_sets = new_map(&from->label_sets),
	};
	if (transfer->strings && transfer->mappings && transfer->functions && transfer->locations &&
	    transfer->stacks && transfer->label_sets)
		return NULL;
	transfer_clear(transfer);
	return error_oom();
}

void transfer_clear(struct transfer *transfer)
{
	free(transfer->strings);
	free(transfer->mappings);
	free(transfer->functions);
	free(transfer->locations);
	free(transfer->stacks);
	free(transfer->label_sets);
	*transfer = (struct transfer){ 0 };
}

/* An entry's bytes, to be renumbered. */
static void *copy_entry(struct transfer *transfer, const struct pool *pool, uint32_t id)
{
	size_t size = pool_size(pool, id - 1);
	void *copy = profile_scratch(transfer->to, size, 1);

	return copy ? memcpy(copy, pool_bytes(pool, id - 1), size) : NULL;
}

uint32_t transfer_string(struct transfer *transfer, uint32_t number)
{
	if (number && !transfer->strings[number]) {
		transfer->strings[number] =
			profile_intern_string(transfer->to, profile_string(transfer->from, number));
		profile_note_cell(transfer->to, transfer->strings[number],
				  profile_cell(transfer->from, number));
	}
	return transfer->strings[number];
}

uint32_t transfer_mapping(struct transfer *transfer, uint32_t id)
{
	if (!id || transfer->mappings[id])
		return transfer->mappings[id];

	struct profile_mapping mapping = *profile_mapping(transfer->from, id);
	mapping.file = transfer_string(transfer, mapping.file);
	mapping.build_id = transfer_string(transfer, mapping.build_id);
	transfer->mappings[id] = profile_intern_mapping(transfer->to, &mapping);
	if (id == transfer->from->main_mapping && !transfer->to->main_mapping)
		transfer->to->main_mapping = transfer->mappings[id];
	return transfer->mappings[id];
}

uint32_t transfer_function(struct transfer *transfer, uint32_t id)
{
	if (transfer->functions[id])
		return transfer->functions[id];

	struct profile_function function = *profile_function(transfer->from, id);
	function.name = transfer_string(transfer, function.name);
	function.system_name = transfer_string(transfer, function.system_name);
	function.file = transfer_string(transfer, (uint32_t)function.file);
	return transfer->functions[id] = profile_intern_function(transfer->to, &function);
}

uint32_t transfer_location(struct transfer *transfer, uint32_t id)
{
	if (transfer->locations[id])
		return transfer->locations[id];

	AUTO_FREE struct profile_location *location =
		copy_entry(transfer, &transfer->from->locations, id);
	if (!location)
		return 0;
	location->mapping = transfer_mapping(transfer, location->mapping);
	for (size_t i = 0; i < location->line_count; i++)
		location->lines[i].function =
			transfer_function(transfer, (uint32_t)location->lines[i].function);
	return transfer->locations[id] = profile_intern_location(transfer->to, location);
}

uint32_t transfer_stack(struct transfer *transfer, uint32_t id)
{
	if (transfer->stacks[id])
		return transfer->stacks[id];

	size_t depth;
	const uint32_t *locations = profile_stack(transfer->from, id, &depth);
	AUTO_FREE uint32_t *stack = profile_scratch(transfer->to, depth, sizeof(*stack));
	if (!stack)
		return 0;
	for (size_t i = 0; i < depth; i++)
		stack[i] = transfer_location(transfer, locations[i]);
	return transfer->stacks[id] = profile_intern_stack(transfer->to, stack, depth);
}

uint32_t transfer_labels(struct transfer *transfer, uint32_t id)
{
	if (transfer->label_sets[id])
		return transfer->label_sets[id];

	size_t count =
		pool_size(&transfer->from->label_sets, id - 1) / sizeof(struct profile_label);
	AUTO_FREE struct profile_label *labels =
		copy_entry(transfer, &transfer->from->label_sets, id);
	if (!labels)
		return 0;
	for (size_t i = 0; i < count; i++) {
		labels[i].key = transfer_string(transfer, (uint32_t)labels[i].key);
		labels[i].text = transfer_string(transfer, labels[i].text);
		labels[i].unit = transfer_string(transfer, labels[i].unit);
	}
	return transfer->label_sets[id] = profile_intern_labels(transfer->to, labels, count);
}

struct error *transfer_comments(struct transfer *transfer)
{
	struct profile *to = transfer->to;
	size_t most_strings = (size_t)pool_count(&to->strings) + transfer->from->comments.count;
	AUTO_FREE bool *is_there = calloc(most_strings, sizeof(*is_there));

	if (!is_there)
		return error_oom();
	vector_for_each(comment, &to->comments)
		is_there[*comment] = true;
	vector_for_each(comment, &transfer->from->comments) {
		uint32_t number = transfer_string(transfer, *comment);

		if (!is_there[number] && !vector_push(&to->comments, number))
			return error_oom();
	}
	return profile_check(to);
}

static struct profile_value_type transfer_type(struct transfer *transfer,
					       struct profile_value_type type)
{
	type.type = transfer_string(transfer, type.type);
	type.unit = transfer_string(transfer, type.unit);
	return type;
}

struct error *transfer_header(struct transfer *transfer)
{
	const struct profile *from = transfer->from;
	struct profile *to = transfer->to;

	vector_for_each(type, &from->sample_types) {
		if (!vector_push(&to->sample_types, transfer_type(transfer, *type)))
			return error_oom();
	}
	to->default_sample_type = transfer_string(transfer, from->default_sample_type);
	to->period_type = transfer_type(transfer, from->period_type);
	to->period = from->period;
	to->time_ns = from->time_ns;
	to->duration_ns = from->duration_ns;
	to->drop_frames = transfer_string(transfer, from->drop_frames);
	to->keep_frames = transfer_string(transfer, from->keep_frames);
	to->doc_url = transfer_string(transfer, from->doc_url);
	transfer_mapping(transfer, from->main_mapping);
	return transfer_comments(transfer);
}
