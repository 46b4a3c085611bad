/* From a pprof message, which anything may have written, to the model. */

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/input.h"
#include "format/pprof/arena.h"
#include "format/pprof/cell_notes.h"
#include "format/pprof/module_notes.h"
#include "format/readers.h"
#include "stack/plumbing.h"

#define DAMAGE_CURE "copy or record it again"

struct id_map {
	const char *noun;
	struct table ids; /* from the message's to the model's */
};

struct importer {
	struct profile *profile;
	const WireProfile *message;
	uint32_t *strings;
	struct id_map mappings;
	struct id_map functions;
	struct id_map locations;
	struct module_notes notes;
	struct table noted_mappings; /* of pointers to their notes, by the model's id */
	size_t frame_count;
	struct error *error; /* the first; whatever follows it gives 0 */
};

static void fail(struct importer *importer, struct error *error)
{
	if (importer->error)
		error_free(error);
	else
		importer->error = error;
}

static uint32_t damaged(struct importer *importer, const char *noun, uint64_t id,
			const char *problem)
{
	if (!importer->error)
		importer->error =
			error_new(EBADMSG, DAMAGE_CURE, "the profile is damaged: %s %" PRIu64 " %s",
				  noun, id, problem);
	return 0;
}

/* NULL unless the string at that index is a note. */
static const char *note_at(const WireProfile *message, int64_t index)
{
	return (uint64_t)index < message->n_string_table &&
			       (module_notes_is_note(message->string_table[index]) ||
				cell_notes_is_note(message->string_table[index]))
		       ? message->string_table[index]
		       : NULL;
}

static uint32_t string_at(struct importer *importer, int64_t index)
{
	if ((uint64_t)index >= importer->message->n_string_table)
		return damaged(importer, "string", (uint64_t)index, "is missing");
	if (!importer->strings[index] && note_at(importer->message, index))
		importer->strings[index] = profile_intern_string(
			importer->profile, importer->message->string_table[index]);
	return importer->strings[index];
}

static uint32_t find_id(struct importer *importer, const struct id_map *map, uint64_t id)
{
	const uint32_t *found = table_find(&map->ids, &id, sizeof(id));

	return found ? *found : damaged(importer, map->noun, id, "is missing");
}

static void add_id(struct importer *importer, struct id_map *map, uint64_t id, uint32_t own_id)
{
	uint32_t *entry = table_ensure(&map->ids, &id, sizeof(id), sizeof(*entry));

	fail(importer, entry ? profile_check(importer->profile) : error_oom());
	if (!id)
		damaged(importer, map->noun, id, "has a reserved id");
	else if (entry && *entry)
		damaged(importer, map->noun, id, "is there twice, as if two files were joined");
	else if (entry)
		*entry = own_id;
}

/* A NUL inside the string is spelled out, like any byte that cannot be stored. */
static uint32_t import_string(struct profile *profile, const char *string)
{
	const char *end = string + arena_block_size(string) - 1;

	if (string + strlen(string) == end)
		return profile_intern_string(profile, string);

	AUTO_FREE char *spelled = profile_scratch(profile, (size_t)(end - string), sizeof("\\x00"));
	if (!spelled)
		return 0;
	for (char *to = spelled; string < end; string++) {
		if (*string)
			*to++ = *string;
		else
			to = stpcpy(to, "\\x00");
	}
	return profile_intern_string(profile, spelled);
}

static struct profile_value_type import_type(struct importer *importer, const WireValueType *wire)
{
	return (struct profile_value_type){ string_at(importer, wire->type),
					    string_at(importer, wire->unit) };
}

static void import_header(struct importer *importer)
{
	const WireProfile *message = importer->message;
	struct profile *profile = importer->profile;

	for (size_t i = 0; i < message->n_sample_type; i++) {
		if (!vector_push(&profile->sample_types,
				 import_type(importer, message->sample_type[i])))
			fail(importer, error_oom());
	}
	for (size_t i = 0; i < message->n_comment; i++) {
		const char *note = note_at(message, message->comment[i]);

		if (note && cell_notes_is_note(note))
			cell_notes_read(profile, note);
		else if (note ? !module_notes_add(&importer->notes, note)
			      : !vector_push(&profile->comments,
					     string_at(importer, message->comment[i])))
			fail(importer, error_oom());
	}
	if (message->period_type)
		profile->period_type = import_type(importer, message->period_type);
	profile->default_sample_type = string_at(importer, message->default_sample_type);
	profile->drop_frames = string_at(importer, message->drop_frames);
	profile->keep_frames = string_at(importer, message->keep_frames);
	profile->doc_url = string_at(importer, message->doc_url);
	profile->period = message->period;
	profile->time_ns = message->time_nanos;
	profile->duration_ns = message->duration_nanos;
}

static void remember_note(struct importer *importer, uint32_t mapping,
			  const struct module_note *note)
{
	const struct module_note **entry =
		table_ensure(&importer->noted_mappings, &mapping, sizeof(mapping), sizeof(void *));

	if (entry)
		*entry = note;
	else
		fail(importer, error_oom());
}

static bool is_in_evaluator(const struct importer *importer, uint32_t mapping, uint64_t address)
{
	const struct module_note *const *note =
		table_find(&importer->noted_mappings, &mapping, sizeof(mapping));

	return note && table_find(&(*note)->evaluator_addresses, &address, sizeof(address));
}

static void import_mapping(struct importer *importer, const WireMapping *wire)
{
	struct profile *profile = importer->profile;
	const struct module_note *note;
	struct profile_mapping mapping = {
		.start = wire->memory_start,
		.limit = wire->memory_limit,
		.file_offset = wire->file_offset,
		.flags = (wire->has_functions ? MAPPING_HAS_FUNCTIONS : 0) |
			 (wire->has_filenames ? MAPPING_HAS_FILENAMES : 0) |
			 (wire->has_line_numbers ? MAPPING_HAS_LINE_NUMBERS : 0) |
			 (wire->has_inline_frames ? MAPPING_HAS_INLINE_FRAMES : 0),
		.file = string_at(importer, wire->filename),
		.build_id = string_at(importer, wire->build_id),
	};

	if (!module_notes_find(&importer->notes, profile, &mapping, &note))
		fail(importer, error_oom());
	mapping.roles =
		note ? note->roles : plumbing_roles_by_path(profile_string(profile, mapping.file));

	uint32_t id = profile_intern_mapping(profile, &mapping);
	if (note)
		remember_note(importer, id, note);
	add_id(importer, &importer->mappings, wire->id, id);
	profile->main_mapping = profile->main_mapping ?: id;
}

static void import_function(struct importer *importer, const WireFunction *wire)
{
	const struct profile_function function = {
		.name = string_at(importer, wire->name),
		.system_name = string_at(importer, wire->system_name),
		.file = string_at(importer, wire->filename),
		.start_line = wire->start_line,
	};

	add_id(importer, &importer->functions, wire->id,
	       profile_intern_function(importer->profile, &function));
}

static void import_location(struct importer *importer, const WireLocation *wire)
{
	AUTO_FREE struct profile_location *location =
		calloc(1, sizeof(*location) + wire->n_line * sizeof(location->lines[0]));
	/* pprof itself takes a mapping that is missing for none. */
	const uint32_t *mapping =
		table_find(&importer->mappings.ids, &wire->mapping_id, sizeof(wire->mapping_id));

	if (!location) {
		fail(importer, error_oom());
		return;
	}
	location->address = wire->address;
	location->is_folded = wire->is_folded != 0;
	location->mapping = mapping ? *mapping : 0;
	location->is_in_evaluator = is_in_evaluator(importer, location->mapping, wire->address);
	location->line_count = (uint32_t)wire->n_line;
	for (size_t i = 0; i < wire->n_line; i++) {
		const WireLine *line = wire->line[i];

		location->lines[i] = (struct profile_line){ find_id(importer, &importer->functions,
								    line->function_id),
							    line->line, line->column };
	}
	add_id(importer, &importer->locations, wire->id,
	       profile_intern_location(importer->profile, location));
}

static uint32_t import_stack(struct importer *importer, const WireSample *wire)
{
	struct profile *profile = importer->profile;
	AUTO_FREE uint32_t *stack = profile_scratch(profile, wire->n_location_id, sizeof(*stack));
	size_t depth = 0;

	if (!stack)
		return 0;
	for (size_t i = 0; i < wire->n_location_id; i++) {
		stack[i] = find_id(importer, &importer->locations, wire->location_id[i]);
		if (!stack[i])
			return 0;
		depth += MAX(profile_location(profile, stack[i])->line_count, 1);
	}
	/* A location can stand for any number of frames, so a file's size does not bound them. */
	importer->frame_count += depth;
	if (depth > MAX_INPUT_DEPTH || importer->frame_count > MAX_INPUT_FRAMES)
		fail(importer,
		     error_new(EFBIG, INPUT_SIZE_CURE,
			       "it is past the limit of %d frames in a stack or %d in all",
			       MAX_INPUT_DEPTH, MAX_INPUT_FRAMES));
	return profile_intern_stack(profile, stack, wire->n_location_id);
}

static uint32_t import_labels(struct importer *importer, const WireSample *wire)
{
	AUTO_FREE struct profile_label *labels =
		profile_scratch(importer->profile, wire->n_label, sizeof(*labels));

	if (!labels)
		return 0;
	for (size_t i = 0; i < wire->n_label; i++) {
		labels[i].key = string_at(importer, wire->label[i]->key);
		labels[i].text = string_at(importer, wire->label[i]->str);
		labels[i].unit = string_at(importer, wire->label[i]->num_unit);
		labels[i].number = wire->label[i]->num;
	}
	return profile_intern_labels(importer->profile, labels, wire->n_label);
}

static void import_sample(struct importer *importer, const WireSample *wire, size_t number)
{
	uint32_t stack = import_stack(importer, wire);
	uint32_t labels = import_labels(importer, wire);

	if (wire->n_value != importer->profile->sample_types.count)
		damaged(importer, "sample", number, "does not have one value for each sample type");
	if (!importer->error)
		fail(importer, profile_add_sample(importer->profile, stack, labels, wire->value));
}

static void import_message(struct importer *importer)
{
	const WireProfile *message = importer->message;

	/* A note is written anew, so its string is kept only if something else refers to it. */
	for (size_t i = 0; i < message->n_string_table; i++) {
		if (!module_notes_is_note(message->string_table[i]))
			importer->strings[i] =
				import_string(importer->profile, message->string_table[i]);
	}
	if (string_at(importer, 0))
		damaged(importer, "string", 0, "is not empty");
	import_header(importer);
	for (size_t i = 0; !importer->error && i < message->n_mapping; i++)
		import_mapping(importer, message->mapping[i]);
	for (size_t i = 0; !importer->error && i < message->n_function; i++)
		import_function(importer, message->function[i]);
	for (size_t i = 0; !importer->error && i < message->n_location; i++)
		import_location(importer, message->location[i]);
	for (size_t i = 0; !importer->error && i < message->n_sample; i++)
		import_sample(importer, message->sample[i], i + 1);
	fail(importer, profile_check(importer->profile));
}

struct error *pprof_import(struct profile *profile, const WireProfile *message)
{
	AUTO_FREE uint32_t *strings = calloc(message->n_string_table + 1, sizeof(*strings));
	struct importer importer = {
		.profile = profile,
		.message = message,
		.strings = strings,
		.mappings.noun = "mapping",
		.functions.noun = "function",
		.locations.noun = "location",
	};

	if (!strings)
		return error_oom();
	if (!message->n_sample_type)
		return error_new(EBADMSG, INPUT_KIND_CURE,
				 "it is not a profile: it has no sample types");
	import_message(&importer);
	table_clear(&importer.mappings.ids);
	table_clear(&importer.functions.ids);
	table_clear(&importer.locations.ids);
	table_clear(&importer.noted_mappings);
	module_notes_clear(&importer.notes);
	return importer.error;
}

struct error *pprof_read(struct profile *profile, const void *bytes, size_t size)
{
	struct arena arena = { 0 };
	const WireProfile *message =
		arena_decode(&arena, &perftools__profiles__profile__descriptor, bytes, size);
	struct error *error;

	if (message)
		error = pprof_import(profile, message);
	else if (arena.has_failed)
		error = arena_error(&arena);
	else
		error = error_new(EBADMSG, INPUT_KIND_CURE,
				  "it is not a profile, or it is damaged");
	arena_clear(&arena);
	return error;
}
