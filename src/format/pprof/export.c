#include "format/pprof/cell_notes.h"
#include "format/pprof/wire.h"
#include "profile/model.h"

struct writer {
	const struct profile *profile;
	part_writer *write;
	void *context;
	note_list notes; /* they follow the profile's own comments, and its own strings */
};

/* Functions here that return bool give false when memory runs out. */

/* Emits a Profile whose repeated `field` holds just `entry`. */
#define EMIT_ONE(writer, field, entry)                                 \
	({                                                             \
		WireProfile part = PERFTOOLS__PROFILES__PROFILE__INIT; \
		typeof(*part.field) only = (entry);                    \
		part.n_##field = 1;                                    \
		part.field = &only;                                    \
		(writer)->write((writer)->context, &part);             \
	})

static WireValueType wire_value_type(struct profile_value_type type)
{
	WireValueType wire = PERFTOOLS__PROFILES__VALUE_TYPE__INIT;

	wire.type = type.type;
	wire.unit = type.unit;
	return wire;
}

static bool write_header(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	WireProfile header = PERFTOOLS__PROFILES__PROFILE__INIT;
	WireValueType period_type = wire_value_type(profile->period_type);

	vector_for_each(type, &profile->sample_types) {
		WireValueType wire = wire_value_type(*type);

		if (!EMIT_ONE(writer, sample_type, &wire))
			return false;
	}
	vector_for_each(comment, &profile->comments) {
		if (!EMIT_ONE(writer, comment, *comment))
			return false;
	}
	for (size_t i = 0; i < writer->notes.count; i++) {
		if (!EMIT_ONE(writer, comment, (int64_t)(pool_count(&profile->strings) + i)))
			return false;
	}
	header.drop_frames = profile->drop_frames;
	header.keep_frames = profile->keep_frames;
	header.time_nanos = profile->time_ns;
	header.duration_nanos = profile->duration_ns;
	header.period_type = period_type.type || period_type.unit ? &period_type : NULL;
	header.period = profile->period;
	header.default_sample_type = profile->default_sample_type;
	header.doc_url = profile->doc_url;
	return writer->write(writer->context, &header);
}

static bool write_sample(struct writer *writer, struct profile_sample *sample)
{
	WireSample wire = PERFTOOLS__PROFILES__SAMPLE__INIT;
	const uint32_t *stack = profile_stack(writer->profile, sample->stack, &wire.n_location_id);
	const struct profile_label *labels =
		profile_labels(writer->profile, sample->labels, &wire.n_label);
	AUTO_FREE uint64_t *ids = calloc(wire.n_location_id + 1, sizeof(*ids));
	AUTO_FREE WireLabel *wire_labels = calloc(wire.n_label + 1, sizeof(*wire_labels));
	AUTO_FREE WireLabel **pointers = calloc(wire.n_label + 1, sizeof(WireLabel *));

	if (!ids || !wire_labels || !pointers)
		return false;
	for (size_t i = 0; i < wire.n_location_id; i++)
		ids[i] = stack[i];
	for (size_t i = 0; i < wire.n_label; i++) {
		pointers[i] = &wire_labels[i];
		perftools__profiles__label__init(pointers[i]);
		wire_labels[i].key = (int64_t)labels[i].key;
		wire_labels[i].str = labels[i].text;
		wire_labels[i].num = labels[i].number;
		wire_labels[i].num_unit = labels[i].unit;
	}
	wire.location_id = ids;
	wire.label = pointers;
	wire.value = sample->values;
	wire.n_value = writer->profile->sample_types.count;
	return EMIT_ONE(writer, sample, &wire);
}

/* The main executable must come first and ids must follow positions, so it trades ids with the
 * first mapping. This converts either way. */
static uint32_t traded_id(const struct profile *profile, uint32_t id)
{
	if (!profile->main_mapping)
		return id;
	if (id == profile->main_mapping)
		return 1;
	return id == 1 ? profile->main_mapping : id;
}

static bool write_mapping(struct writer *writer, uint32_t id)
{
	const struct profile_mapping *mapping =
		profile_mapping(writer->profile, traded_id(writer->profile, id));
	WireMapping wire = PERFTOOLS__PROFILES__MAPPING__INIT;

	wire.id = id;
	wire.memory_start = mapping->start;
	wire.memory_limit = mapping->limit;
	wire.file_offset = mapping->file_offset;
	wire.filename = mapping->file;
	wire.build_id = mapping->build_id;
	wire.has_functions = (mapping->flags & MAPPING_HAS_FUNCTIONS) != 0;
	wire.has_filenames = (mapping->flags & MAPPING_HAS_FILENAMES) != 0;
	wire.has_line_numbers = (mapping->flags & MAPPING_HAS_LINE_NUMBERS) != 0;
	wire.has_inline_frames = (mapping->flags & MAPPING_HAS_INLINE_FRAMES) != 0;
	return EMIT_ONE(writer, mapping, &wire);
}

static bool write_location(struct writer *writer, uint32_t id)
{
	const struct profile_location *location = profile_location(writer->profile, id);
	WireLocation wire = PERFTOOLS__PROFILES__LOCATION__INIT;
	AUTO_FREE WireLine *lines = calloc(location->line_count + 1, sizeof(*lines));
	AUTO_FREE WireLine **pointers = calloc(location->line_count + 1, sizeof(WireLine *));

	if (!lines || !pointers)
		return false;
	for (size_t i = 0; i < location->line_count; i++) {
		pointers[i] = &lines[i];
		perftools__profiles__line__init(pointers[i]);
		lines[i].function_id = location->lines[i].function;
		lines[i].line = location->lines[i].line;
		lines[i].column = location->lines[i].column;
	}
	wire.id = id;
	wire.mapping_id = traded_id(writer->profile, location->mapping);
	wire.address = location->address;
	wire.line = pointers;
	wire.n_line = location->line_count;
	wire.is_folded = location->is_folded != 0;
	return EMIT_ONE(writer, location, &wire);
}

static bool write_function(struct writer *writer, uint32_t id)
{
	const struct profile_function *function = profile_function(writer->profile, id);
	WireFunction wire = PERFTOOLS__PROFILES__FUNCTION__INIT;

	wire.id = id;
	wire.name = function->name;
	wire.system_name = function->system_name;
	wire.filename = (int64_t)function->file;
	wire.start_line = function->start_line;
	return EMIT_ONE(writer, function, &wire);
}

static bool write_string(struct writer *writer, uint32_t id)
{
	return EMIT_ONE(writer, string_table, (char *)profile_string(writer->profile, id - 1));
}

static bool write_note_strings(struct writer *writer)
{
	vector_for_each(note, &writer->notes) {
		if (!EMIT_ONE(writer, string_table, *note))
			return false;
	}
	return true;
}

static bool write_each(struct writer *writer, const struct pool *pool,
		       bool (*write_one)(struct writer *writer, uint32_t id))
{
	for (uint32_t id = 1; id <= pool_count(pool); id++) {
		if (!write_one(writer, id))
			return false;
	}
	return true;
}

static bool write_profile(struct writer *writer)
{
	const struct profile *profile = writer->profile;

	if (!write_header(writer))
		return false;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (!write_sample(writer, sample))
			return false;
	}
	return write_each(writer, &profile->mappings, write_mapping) &&
	       write_each(writer, &profile->locations, write_location) &&
	       write_each(writer, &profile->functions, write_function) &&
	       write_each(writer, &profile->strings, write_string) && write_note_strings(writer);
}

bool pprof_export(const struct profile *profile, part_writer *write, void *context)
{
	struct writer writer = { .profile = profile, .write = write, .context = context };
	bool is_written = module_notes_write(profile, &writer.notes) &&
			  cell_notes_write(profile, &writer.notes) && write_profile(&writer);

	module_notes_free(&writer.notes);
	return is_written;
}
