/* The pprof message in protobuf's JSON mapping, with one entry on each line. */

#include <inttypes.h>
#include <jansson.h>

#include "format/pprof/json_mapping.h"
#include "format/pprof/wire.h"
#include "format/writers.h"

struct writer {
	FILE *stream;
	const ProtobufCFieldDescriptor *last_field;
};

static bool is_repeated(const ProtobufCFieldDescriptor *field)
{
	return field && field->label == PROTOBUF_C_LABEL_REPEATED;
}

/* Gives a field's entries. One that does not repeat has one, or none if it has its default. */
static const char *entries_of(const ProtobufCMessage *message,
			      const ProtobufCFieldDescriptor *field, size_t *count)
{
	static const char zero[JSON_ENTRY_SIZE];
	const char *member = (const char *)message + field->offset;
	size_t size =
		field->type == PROTOBUF_C_TYPE_BOOL ? sizeof(protobuf_c_boolean) : sizeof(zero);

	if (!is_repeated(field)) {
		*count = memcmp(member, zero, size) != 0;
		return member;
	}
	*count = *(const size_t *)((const char *)message + field->quantifier_offset);
	return *(const char *const *)member;
}

/* These give NULL when memory runs out. */
static json_t *message_to_json(const ProtobufCMessage *message);

static json_t *entry_to_json(const ProtobufCFieldDescriptor *field, const void *entry)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		return message_to_json(*(const ProtobufCMessage *const *)entry);
	case PROTOBUF_C_TYPE_STRING:
		return json_string(*(const char *const *)entry);
	case PROTOBUF_C_TYPE_BOOL:
		return json_true();
	case PROTOBUF_C_TYPE_UINT64:
		return json_sprintf("%" PRIu64, *(const uint64_t *)entry);
	default:
		return json_sprintf("%" PRId64, *(const int64_t *)entry);
	}
}

static json_t *field_to_json(const ProtobufCFieldDescriptor *field, const char *entries,
			     size_t count)
{
	if (!is_repeated(field))
		return entry_to_json(field, entries);

	json_auto_t *array = json_array();
	for (size_t i = 0; i < count; i++) {
		if (json_array_append_new(array,
					  entry_to_json(field, entries + i * JSON_ENTRY_SIZE)))
			return NULL;
	}
	return json_incref(array);
}

static json_t *message_to_json(const ProtobufCMessage *message)
{
	json_auto_t *object = json_object();

	for (size_t i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		char name[MAX_JSON_NAME];
		size_t count;
		const char *entries = entries_of(message, field, &count);

		if (count && json_object_set_new(object, json_field_name(field, name),
						 field_to_json(field, entries, count)))
			return NULL;
	}
	return json_incref(object);
}

static void begin_entry(struct writer *writer, const ProtobufCFieldDescriptor *field)
{
	char name[MAX_JSON_NAME];

	if (field == writer->last_field) {
		fputs(",\n  ", writer->stream);
		return;
	}
	if (is_repeated(writer->last_field))
		fputs("\n ]", writer->stream);
	fprintf(writer->stream, "%s\n \"%s\": %s", writer->last_field ? "," : "{",
		json_field_name(field, name), is_repeated(field) ? "[\n  " : "");
	writer->last_field = field;
}

static bool write_part(void *context, const WireProfile *part)
{
	struct writer *writer = context;

	for (size_t i = 0; i < part->base.descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &part->base.descriptor->fields[i];
		size_t count;
		const char *entry = entries_of(&part->base, field, &count);

		if (!count)
			continue;

		json_auto_t *value = entry_to_json(field, entry);
		/* In ASCII, no name can command a terminal. */
		AUTO_FREE char *text =
			json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		if (!text)
			return false;
		begin_entry(writer, field);
		fputs(text, writer->stream);
	}
	return true;
}

struct error *json_write(const struct profile *profile, const struct format_options *options,
			 FILE *stream)
{
	struct writer writer = { .stream = stream };

	(void)options;
	if (!pprof_export(profile, write_part, &writer))
		return error_oom();
	fputs(is_repeated(writer.last_field) ? "\n ]\n}\n" : "\n}\n", stream);
	return NULL;
}
