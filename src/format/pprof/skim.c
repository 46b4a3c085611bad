/* Only the outer fields and the samples are walked here. What a chosen sample refers to is decoded
 * by protobuf-c, and is then imported as a file with nothing else in it would be. */

#include "format/pprof/skim.h"

#include <errno.h>
#include <libdeflate.h>

#include "format/input.h"
#include "format/readers.h"
#include "native/leb128.h"

#define MAX_SKIMMED_ENTRIES 1000000
#define USUAL_COMPRESSION 4

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_EIGHT_BYTES = 1,
	WIRE_BYTES = 2,
	WIRE_FOUR_BYTES = 5
};

/* The numbers of fields in proto/profile.proto. */
enum {
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LABEL_FIELD_KEY = 1,
	LABEL_FIELD_TEXT = 2,
	LABEL_FIELD_NUMBER = 3,
	LABEL_FIELD_UNIT = 4,
	ENTRY_ID = 1,
};

struct field {
	uint64_t number;
	size_t position;     /* of its first byte */
	struct cursor bytes; /* a number reads like a packed list of one */
};

static struct error *damaged(void)
{
	return error_new(EBADMSG, NULL, "it is not a profile, or it is damaged");
}

static struct error *too_large(void)
{
	return error_new(EFBIG, "read it with convert",
			 "it has over %d MiB of data, or over %d entries of a kind",
			 MAX_SKIMMED_MIB, MAX_SKIMMED_ENTRIES);
}

static inline uint64_t take_number(struct cursor *cursor)
{
	if (cursor->bytes && cursor_has_more(cursor) && cursor->bytes[cursor->position] < 0x80)
		return cursor->bytes[cursor->position++];
	return cursor_uleb128(cursor);
}

/* False at the end, and also after damage, which `message->failed` tells. */
static inline bool take_field(struct cursor *message, struct field *field)
{
	if (!cursor_has_more(message))
		return false;
	field->position = message->position;

	uint64_t tag = take_number(message);
	enum wire_type type = tag & 7;
	uint64_t size = type == WIRE_BYTES ? take_number(message) : type == WIRE_FOUR_BYTES ? 4 : 8;
	size_t start = message->position;

	if (type == WIRE_NUMBER)
		take_number(message);
	else if (type == WIRE_BYTES || type == WIRE_FOUR_BYTES || type == WIRE_EIGHT_BYTES)
		cursor_take(message, size);
	else
		message->failed = true;
	field->number = tag >> 3;
	field->bytes = cursor_over(message->bytes + start, message->position - start);
	return !message->failed;
}

static struct error *inflate_members(struct skim *skim, struct libdeflate_decompressor *inflater,
				     const uint8_t *bytes, size_t size)
{
	const size_t limit = (size_t)MAX_SKIMMED_MIB << 20;
	size_t room = MIN(USUAL_COMPRESSION * size, limit);

	while (size) {
		size_t used = 0;
		size_t made = 0;

		if (!vector_reserve(&skim->content, room))
			return error_oom();

		enum libdeflate_result result = libdeflate_gzip_decompress_ex(
			inflater, bytes, size, skim->content.items + skim->content.count,
			room - skim->content.count, &used, &made);
		if (result == LIBDEFLATE_INSUFFICIENT_SPACE && room == limit)
			return too_large();
		if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
			room = MIN(2 * room, limit);
			continue;
		}
		if (result != LIBDEFLATE_SUCCESS)
			return error_new(EBADMSG, NULL, "its gzip data is damaged, or cut short");
		skim->content.count += made;
		bytes += used;
		size -= used;
	}
	return NULL;
}

static struct error *unwrap(struct skim *skim, const uint8_t *bytes, size_t size)
{
	if (size < 2 || bytes[0] != 0x1f || bytes[1] != 0x8b)
		return vector_append(&skim->content, bytes, size) ? NULL : error_oom();

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	struct error *error = inflater ? inflate_members(skim, inflater, bytes, size) : error_oom();
	libdeflate_free_decompressor(inflater);
	return error;
}

static struct error *sort_fields(struct skim *skim)
{
	struct skimmed_entries *const kinds[] = {
		[PROFILE_MAPPING] = &skim->mappings,
		[PROFILE_LOCATION] = &skim->locations,
		[PROFILE_FUNCTION] = &skim->functions,
		[PROFILE_STRING] = &skim->strings,
	};
	struct cursor message = cursor_over(skim->content.items, skim->content.count);

	for (struct field field; take_field(&message, &field);) {
		struct skimmed_entries *entries =
			field.number < ARRAY_SIZE(kinds) ? kinds[field.number] : NULL;
		bool is_kept;

		if ((entries ? entries->messages.count : skim->samples.count) > MAX_SKIMMED_ENTRIES)
			return too_large();
		if (entries)
			is_kept = vector_push(&entries->messages, field.bytes);
		else if (field.number == PROFILE_SAMPLE)
			is_kept = vector_push(&skim->samples,
					      (struct skimmed_sample){ .message = field.bytes });
		else
			is_kept = vector_append(&skim->header, message.bytes + field.position,
						message.position - field.position);
		if (!is_kept)
			return error_oom();
	}
	return message.failed || !skim->strings.messages.count ? damaged() : NULL;
}

/* The functions below that give NULL or false have met damage, or have left `arena.has_failed`. */

static struct error *failure_of(const struct skim *skim)
{
	return skim->arena.has_failed ? arena_error(&skim->arena) : damaged();
}

static void *decode(struct skim *skim, const ProtobufCMessageDescriptor *type, struct cursor bytes)
{
	return arena_decode(&skim->arena, type, bytes.bytes, bytes.size);
}

static void *new_array(struct skim *skim, size_t count)
{
	return arena_allocate(&skim->arena, count * sizeof(void *));
}

/* A string that nothing needs stays the empty one. */
static const char *need_string(struct skim *skim, int64_t index)
{
	char **strings = skim->message.string_table;

	if ((uint64_t)index >= skim->message.n_string_table)
		return NULL;

	const struct cursor *bytes = &skim->strings.messages.items[index];
	if (bytes->size && arena_block_size(strings[index]) == 1) {
		char *copy = arena_allocate(&skim->arena, bytes->size + 1);

		if (!copy)
			return NULL;
		strings[index] = memcpy(copy, bytes->bytes, bytes->size);
	}
	return strings[index];
}

static bool need_type(struct skim *skim, const WireValueType *type)
{
	return !type || (need_string(skim, type->type) && need_string(skim, type->unit));
}

static bool decode_header(struct skim *skim)
{
	const WireProfile *header = decode(skim, &perftools__profiles__profile__descriptor,
					   cursor_over(skim->header.items, skim->header.count));
	size_t count = skim->strings.messages.count;
	char **strings = new_array(skim, count);
	char *empty = arena_allocate(&skim->arena, 1);

	if (!header || !strings || !empty)
		return false;
	for (size_t i = 0; i < count; i++)
		strings[i] = empty;
	skim->message = *header;
	skim->message.string_table = strings;
	skim->message.n_string_table = count;

	bool is_whole = need_string(skim, 0) && need_type(skim, header->period_type) &&
			need_string(skim, header->default_sample_type) &&
			need_string(skim, header->drop_frames) &&
			need_string(skim, header->keep_frames) &&
			need_string(skim, header->doc_url);
	for (size_t i = 0; is_whole && i < header->n_sample_type; i++)
		is_whole = need_type(skim, header->sample_type[i]);
	for (size_t i = 0; is_whole && i < header->n_comment; i++)
		is_whole = need_string(skim, header->comment[i]);
	return is_whole;
}

struct sample_reader {
	struct skim *skim;
	struct table sets; /* of the uint32_t ids in the outline, by their encoding */
	uint32_t *strings; /* the outline's numbers, by index; 0 until needed */
	VECTOR(struct profile_label) labels;
};

static uint32_t outline_string(struct sample_reader *reader, struct cursor *label, uint64_t index)
{
	const char *text = need_string(reader->skim, (int64_t)index);

	label->failed |= !text;
	if (text && !reader->strings[index])
		reader->strings[index] = profile_intern_string(reader->skim->outline, text);
	return text ? reader->strings[index] : 0;
}

static bool read_label(struct sample_reader *reader, struct cursor message)
{
	struct profile_label label = { 0 };

	for (struct field field; take_field(&message, &field);) {
		uint64_t value = take_number(&field.bytes);

		if (field.number == LABEL_FIELD_KEY)
			label.key = outline_string(reader, &message, value);
		else if (field.number == LABEL_FIELD_TEXT)
			label.text = outline_string(reader, &message, value);
		else if (field.number == LABEL_FIELD_UNIT)
			label.unit = outline_string(reader, &message, value);
		else if (field.number == LABEL_FIELD_NUMBER)
			label.number = (int64_t)value;
	}
	reader->skim->outline->is_out_of_memory |= !vector_push(&reader->labels, label);
	return !message.failed;
}

/* `fields` is the end of a sample, from its first label on. */
static bool read_labels(struct sample_reader *reader, struct cursor fields, uint32_t *set)
{
	struct profile *outline = reader->skim->outline;
	uint32_t *known = table_ensure(&reader->sets, fields.bytes, fields.size, sizeof(*known));

	outline->is_out_of_memory |= !known || !vector_reserve(&reader->labels, 1);
	if (outline->is_out_of_memory || !known)
		return false;
	if (!*known) {
		reader->labels.count = 0;
		for (struct field field; take_field(&fields, &field);) {
			if (field.number == SAMPLE_LABEL && !read_label(reader, field.bytes))
				return false;
		}
		*known = profile_intern_labels(outline, reader->labels.items, reader->labels.count);
	}
	*set = *known;
	return *set != 0;
}

static bool read_sample(struct sample_reader *reader, struct skimmed_sample *sample)
{
	size_t type_count = reader->skim->message.n_sample_type;
	struct cursor message = sample->message;
	size_t labels_at = message.size;
	size_t count = 0;

	sample->values = arena_allocate(&reader->skim->arena, type_count * sizeof(int64_t));
	for (struct field field; sample->values && take_field(&message, &field);) {
		if (field.number == SAMPLE_LOCATION)
			sample->stack = field.bytes;
		if (field.number == SAMPLE_LABEL)
			labels_at = MIN(labels_at, field.position);
		while (field.number == SAMPLE_VALUE && cursor_has_more(&field.bytes)) {
			if (count == type_count)
				return false;
			sample->values[count++] = (int64_t)take_number(&field.bytes);
		}
		message.failed |= field.bytes.failed;
	}
	return !message.failed && count == type_count &&
	       read_labels(reader, cursor_over(message.bytes + labels_at, message.size - labels_at),
			   &sample->labels);
}

static struct error *read_samples(struct skim *skim)
{
	AUTO_FREE uint32_t *strings = calloc(skim->message.n_string_table, sizeof(*strings));
	struct sample_reader reader = { skim, .strings = strings };
	bool is_whole = true;

	if (!strings)
		return error_oom();
	for (size_t i = 0; is_whole && i < skim->samples.count; i++)
		is_whole = read_sample(&reader, &skim->samples.items[i]);
	table_clear(&reader.sets);
	vector_free(&reader.labels);
	TRY(profile_check(skim->outline));
	return is_whole ? NULL : failure_of(skim);
}

static struct error *import(const struct skim *skim, struct profile **out)
{
	struct profile *profile = profile_new_blank();
	struct error *error = profile ? pprof_import(profile, &skim->message) : error_oom();

	if (error)
		profile_free(profile);
	else
		*out = profile;
	return error;
}

struct error *skim_open(struct skim *skim, const void *bytes, size_t size)
{
	*skim = (struct skim){ .stored_size = size };
	if (size > (size_t)MAX_SKIMMED_MIB << 20)
		return too_large();
	TRY(unwrap(skim, bytes, size));
	TRY(sort_fields(skim));
	if (!decode_header(skim))
		return failure_of(skim);
	TRY(import(skim, &skim->outline));
	return read_samples(skim);
}

static uint64_t id_of(struct cursor message)
{
	for (struct field field; take_field(&message, &field);) {
		if (field.number == ENTRY_ID)
			return take_number(&field.bytes);
	}
	return 0;
}

/* The count of entries if none has the id. */
static size_t position_of(struct skim *skim, struct skimmed_entries *entries, uint64_t id)
{
	size_t count = entries->messages.count;

	if (id - 1 < count && id_of(entries->messages.items[id - 1]) == id)
		return id - 1;
	for (size_t i = table_count(&entries->positions) ? count : 0; id && i < count; i++) {
		uint64_t own = id_of(entries->messages.items[i]);
		size_t *position = table_ensure(&entries->positions, &own, sizeof(own), sizeof(i));

		skim->arena.has_failed |= !position;
		if (position)
			*position = i;
	}

	const size_t *position = table_find(&entries->positions, &id, sizeof(id));
	return position ? *position : count;
}

/* Decodes an entry into its place in `array`. NULL if that was done before. The importer reports an
 * entry that is missing or could not be decoded. */
static void *need_entry(struct skim *skim, struct skimmed_entries *entries, uint64_t id,
			const ProtobufCMessageDescriptor *type, void *array)
{
	size_t position = position_of(skim, entries, id);
	void **decoded = array;

	if (position == entries->messages.count || decoded[position])
		return NULL;
	return decoded[position] = decode(skim, type, entries->messages.items[position]);
}

static void need_mapping(struct skim *skim, uint64_t id)
{
	const WireMapping *mapping =
		need_entry(skim, &skim->mappings, id, &perftools__profiles__mapping__descriptor,
			   skim->message.mapping);

	if (mapping) {
		need_string(skim, mapping->filename);
		need_string(skim, mapping->build_id);
	}
}

static void need_function(struct skim *skim, uint64_t id)
{
	const WireFunction *function =
		need_entry(skim, &skim->functions, id, &perftools__profiles__function__descriptor,
			   skim->message.function);

	if (function) {
		need_string(skim, function->name);
		need_string(skim, function->system_name);
		need_string(skim, function->filename);
	}
}

static void need_location(struct skim *skim, uint64_t id)
{
	const WireLocation *location =
		need_entry(skim, &skim->locations, id, &perftools__profiles__location__descriptor,
			   skim->message.location);

	if (!location)
		return;
	need_mapping(skim, location->mapping_id);
	for (size_t i = 0; i < location->n_line; i++)
		need_function(skim, location->line[i]->function_id);
}

static bool need_sample(struct skim *skim, const struct skimmed_sample *sample)
{
	WireSample *wire = decode(skim, &perftools__profiles__sample__descriptor, sample->message);

	if (!wire)
		return false;
	wire->value = sample->values;
	wire->n_value = skim->message.n_sample_type;
	for (size_t i = 0; i < wire->n_location_id; i++)
		need_location(skim, wire->location_id[i]);
	skim->message.sample[skim->message.n_sample++] = wire;
	return true;
}

/* Gives the count of those that were decoded. */
static size_t close_up(const struct skimmed_entries *entries, void *array)
{
	void **decoded = array;
	size_t count = 0;

	for (size_t i = 0; i < entries->messages.count; i++) {
		if (decoded[i])
			decoded[count++] = decoded[i];
	}
	return count;
}

struct error *skim_take_chosen(struct skim *skim, struct profile **out)
{
	WireProfile *message = &skim->message;

	message->sample = new_array(skim, skim->samples.count);
	message->mapping = new_array(skim, skim->mappings.messages.count);
	message->location = new_array(skim, skim->locations.messages.count);
	message->function = new_array(skim, skim->functions.messages.count);
	if (skim->arena.has_failed)
		return failure_of(skim);
	/* The first mapping is the main executable, whether or not a sample uses it. */
	if (skim->mappings.messages.count)
		need_mapping(skim, id_of(skim->mappings.messages.items[0]));
	vector_for_each(sample, &skim->samples) {
		if (sample->is_chosen && !need_sample(skim, sample))
			return failure_of(skim);
	}
	if (skim->arena.has_failed)
		return failure_of(skim);
	message->n_mapping = close_up(&skim->mappings, message->mapping);
	message->n_location = close_up(&skim->locations, message->location);
	message->n_function = close_up(&skim->functions, message->function);
	return import(skim, out);
}

static void clear_entries(struct skimmed_entries *entries)
{
	vector_free(&entries->messages);
	table_clear(&entries->positions);
}

void skim_clear(struct skim *skim)
{
	profile_free(TAKE(skim->outline));
	vector_free(&skim->samples);
	vector_free(&skim->content);
	vector_free(&skim->header);
	clear_entries(&skim->mappings);
	clear_entries(&skim->locations);
	clear_entries(&skim->functions);
	clear_entries(&skim->strings);
	arena_clear(&skim->arena);
}
