/* From protobuf's JSON mapping to a pprof message. */

#include <errno.h>
#include <jansson.h>
#include <math.h>

#include "format/input.h"
#include "format/pprof/arena.h"
#include "format/pprof/json_mapping.h"
#include "format/readers.h"

/* From here on, a number with a fraction or an exponent may have been rounded. */
#define FIRST_INEXACT_REAL 0x1p53

static struct error *expected(const char *what)
{
	return error_new(EBADMSG, INPUT_KIND_CURE, "expected %s", what);
}

/* The mapping writes them as strings, and allows numbers. */
static bool read_integer(const json_t *value, bool is_signed, uint64_t *integer)
{
	const char *text = json_string_value(value);
	double real = json_number_value(value);
	char *end;

	if (json_is_integer(value))
		*integer = (uint64_t)json_integer_value(value);
	else if (json_is_real(value) && real == trunc(real) && fabs(real) < FIRST_INEXACT_REAL)
		*integer = (uint64_t)(int64_t)real;
	else if (!text || !isdigit((unsigned char)text[is_signed && *text == '-']))
		return false;
	if (!text)
		return is_signed || real >= 0;
	errno = 0;
	*integer = is_signed ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
	return !errno && end == text + json_string_length(value);
}

static struct error *read_message(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
				  json_t *object, ProtobufCMessage **out);

static struct error *read_string(struct arena *arena, const json_t *value, char **out)
{
	if (!json_is_string(value))
		return expected("a string");
	*out = arena_allocate(arena, json_string_length(value) + 1);
	if (!*out)
		return arena_error(arena);
	memcpy(*out, json_string_value(value), json_string_length(value));
	return NULL;
}

static struct error *read_entry(struct arena *arena, const ProtobufCFieldDescriptor *field,
				json_t *value, void *entry)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		return read_message(arena, field->descriptor, value, entry);
	case PROTOBUF_C_TYPE_STRING:
		return read_string(arena, value, entry);
	case PROTOBUF_C_TYPE_BOOL:
		*(protobuf_c_boolean *)entry = json_is_true(value);
		return json_is_boolean(value) ? NULL : expected("true or false");
	default:
		if (!read_integer(value, field->type == PROTOBUF_C_TYPE_INT64, entry))
			return expected("a whole number that fits in 64 bits");
		return NULL;
	}
}

static struct error *read_field(struct arena *arena, const ProtobufCFieldDescriptor *field,
				json_t *value, const char *key, char *message)
{
	if (field->label != PROTOBUF_C_LABEL_REPEATED) {
		struct error *error = read_entry(arena, field, value, message + field->offset);

		return error ? error_wrap(error, "%s", key) : NULL;
	}
	if (!json_is_array(value))
		return error_wrap(expected("an array"), "%s", key);

	size_t count = json_array_size(value);
	char *entries = arena_allocate(arena, count * JSON_ENTRY_SIZE);
	if (!entries)
		return arena_error(arena);
	for (size_t i = 0; i < count; i++) {
		struct error *error = read_entry(arena, field, json_array_get(value, i),
						 entries + i * JSON_ENTRY_SIZE);

		if (error)
			return error_wrap(error, "%s[%zu]", key, i);
	}
	*(char **)(message + field->offset) = entries;
	*(size_t *)(message + field->quantifier_offset) = count;
	return NULL;
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *descriptor,
						  const char *key)
{
	for (size_t i = 0; i < descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
		char name[MAX_JSON_NAME];

		if (equals(key, field->name) || equals(key, json_field_name(field, name)))
			return field;
	}
	return NULL;
}

static struct error *read_message(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
				  json_t *object, ProtobufCMessage **out)
{
	if (!json_is_object(object))
		return expected("a JSON object");
	*out = arena_allocate(arena, descriptor->sizeof_message);
	if (!*out)
		return arena_error(arena);
	protobuf_c_message_init(descriptor, *out);

	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		const char *key = json_object_iter_key(at);
		json_t *value = json_object_iter_value(at);
		const ProtobufCFieldDescriptor *field = find_field(descriptor, key);

		if (!field)
			return error_new(EBADMSG, INPUT_KIND_CURE,
					 "a pprof %s has no field '%.80s'", descriptor->short_name,
					 key);
		if (!json_is_null(value))
			TRY(read_field(arena, field, value, key, (char *)*out));
	}
	return NULL;
}

struct error *pprof_json_read(struct profile *profile, json_t *root)
{
	struct arena arena = { 0 };
	ProtobufCMessage *message = NULL;
	struct error *error =
		read_message(&arena, &perftools__profiles__profile__descriptor, root, &message);

	/* The message has its own copy of everything, and the profile needs the memory. */
	json_object_clear(root);
	if (!error)
		error = pprof_import(profile, (const WireProfile *)message);
	arena_clear(&arena);
	return error;
}
