#include "python/objects/exception.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "bpf/events/python/records.h"
#include "python/objects/object_text.h"
#include "python/objects/repr.h"

/* The slots of a type, from the end of its header. */
#define TYPE_STR 120
#define TYPE_INIT 280
#define TYPE_NEW 296

#define TYPE_IS_TUPLE (1ULL << 26)

#define MAX_BASES 32
#define MAX_ARGUMENTS 8
#define MAX_NESTED_EXCEPTIONS 3

struct exception {
	struct object_reader *reader;
	int nesting;
	bool is_instance;
	uint64_t tuple; /* of the arguments; 0 if there is at most one, which is in no tuple */
	object_addresses arguments;
	uint64_t argument_count;
	uint64_t members[PY_EXCEPTION_OWN_MEMBERS]; /* those of its built-in base; 0 if unset */
};

PRINTF_LIKE(1) static char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	if (vasprintf(&text, pattern, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return text;
}

static const struct py_places *places_of(const struct object_reader *reader)
{
	return &reader->runtime->interpreter.places;
}

char *exception_type_name(struct object_reader *reader, uint64_t address, uint64_t module)
{
	const struct object_type *type = object_type_at(reader, address);

	if (!type)
		return NULL;
	if (!(type->flags & PY_TYPE_IS_ON_HEAP))
		return strdup(type->name);

	uint64_t qualname = reader_word(reader, address + py_type_qualname(places_of(reader)));
	AUTO_FREE char *name = object_text(reader, qualname, PY_MAX_NAME_CHARACTERS);
	AUTO_FREE char *home = object_text(reader, module, PY_MAX_NAME_CHARACTERS);
	if (!name || !home)
		return strdup(type->name);
	return equals(home, "builtins") || equals(home, "__main__") ? TAKE(name)
								    : format("%s.%s", home, name);
}

static bool list_bases(struct object_reader *reader, uint64_t type, object_addresses *bases)
{
	return object_items_at(reader, reader_word(reader, type + places_of(reader)->type_mro),
			       MAX_BASES, bases);
}

/* The name of the built-in type whose function a type has in a slot. NULL if a class has put its
 * own there. */
static const char *owner_of_slot(struct object_reader *reader, uint64_t type, uint32_t slot)
{
	uint64_t function = reader_word(reader, type + reader->layout.header + slot);
	AUTO_ADDRESSES object_addresses bases = { 0 };
	const char *owner = NULL;

	if (!function || !list_bases(reader, type, &bases))
		return NULL;
	vector_for_each(address, &bases) {
		const struct object_type *base = object_type_at(reader, *address);

		if (!base)
			return NULL;
		if (!(base->flags & PY_TYPE_IS_ON_HEAP) &&
		    reader_word(reader, *address + reader->layout.header + slot) == function)
			owner = base->name;
	}
	return owner && !strchr(owner, '.') ? owner : NULL;
}

static bool read_exception(struct raised raised, struct exception *exception)
{
	struct object_reader *reader = exception->reader;
	struct object value;

	if (!raised.value)
		return true;
	if (!object_load(reader, raised.value, &value))
		return false;
	exception->is_instance = value.type->address == raised.type;
	if (exception->is_instance) {
		uint64_t own = py_exception_member(places_of(reader), EXCEPTION_OWN_MEMBERS);
		uint64_t size = value.type->basic_size - MIN(own, value.type->basic_size);
		uint64_t tuple =
			object_word(reader, &value, py_exception_arguments(places_of(reader)));

		if (!object_copy(reader, &value, own, exception->members,
				 MIN(size, sizeof(exception->members))) ||
		    !object_load_as(reader, tuple, OBJECT_TUPLE, &value))
			return false;
	}
	if (value.type->kind == OBJECT_NONE)
		return true;
	if (value.type->flags & TYPE_IS_TUPLE) {
		exception->tuple = value.address;
		return object_items(reader, &value, MAX_ARGUMENTS, &exception->arguments,
				    &exception->argument_count);
	}
	exception->argument_count = 1;
	return vector_push(&exception->arguments, value.address);
}

static char *message_at(struct object_reader *reader, struct raised raised, int nesting);

/* What str() gives for any object. */
static char *text_of(const struct exception *exception, uint64_t address)
{
	struct object object;

	if (!object_load(exception->reader, address, &object))
		return NULL;
	if (object.type->kind == OBJECT_STR)
		return object_text(exception->reader, address, MAX_MESSAGE_CHARACTERS);
	if (object.type->flags & PY_TYPE_IS_EXCEPTION)
		return message_at(exception->reader,
				  (struct raised){ object.type->address, address },
				  exception->nesting + 1);
	return object_exact_repr(exception->reader, address);
}

static bool has_kind(const struct exception *exception, uint64_t address, enum object_kind kind)
{
	struct object object;

	return object_load_as(exception->reader, address, kind, &object);
}

/* Each of these follows the function of that type in CPython's Objects/exceptions.c. */

static char *plain_message(const struct exception *exception)
{
	if (exception->argument_count > 1)
		return object_exact_repr(exception->reader, exception->tuple);
	return exception->argument_count ? text_of(exception, exception->arguments.items[0])
					 : strdup("");
}

static char *key_message(const struct exception *exception)
{
	return exception->argument_count == 1
		       ? object_exact_repr(exception->reader, exception->arguments.items[0])
		       : plain_message(exception);
}

static char *import_message(const struct exception *exception)
{
	struct object message;

	if (!exception->members[0])
		return plain_message(exception);
	if (!object_load(exception->reader, exception->members[0], &message))
		return NULL;
	return message.type->kind == OBJECT_STR ? text_of(exception, message.address)
						: plain_message(exception);
}

static char *system_message(const struct exception *exception)
{
	uint64_t members[PY_EXCEPTION_OWN_MEMBERS];

	memcpy(members, exception->members, sizeof(members));
	if (!exception->is_instance && exception->argument_count > 2)
		return NULL;
	if (!exception->is_instance && exception->argument_count == 2)
		memcpy(members, exception->arguments.items, 2 * sizeof(*members));
	if (!members[2] && !(members[0] && members[1]))
		return plain_message(exception);

	AUTO_FREE char *number = members[0] ? text_of(exception, members[0]) : strdup("None");
	AUTO_FREE char *reason = members[1] ? text_of(exception, members[1]) : strdup("None");
	if (!number || !reason)
		return NULL;
	if (!members[2])
		return format("[Errno %s] %s", number, reason);

	AUTO_FREE char *file = object_exact_repr(exception->reader, members[2]);
	AUTO_FREE char *other =
		members[3] ? object_exact_repr(exception->reader, members[3]) : strdup("");
	return file && other ? format("[Errno %s] %s: %s%s%s", number, reason, file,
				      members[3] ? " -> " : "", other)
			     : NULL;
}

static char *locate_syntax(const struct exception *exception, uint64_t message, uint64_t file,
			   uint64_t line)
{
	struct object_reader *reader = exception->reader;
	AUTO_FREE char *text = message ? text_of(exception, message) : strdup("None");
	bool has_file = file && !has_kind(exception, file, OBJECT_NONE);
	bool has_line = line && !has_kind(exception, line, OBJECT_NONE);
	AUTO_FREE char *path =
		has_file && has_kind(exception, file, OBJECT_STR) ? text_of(exception, file) : NULL;
	AUTO_FREE char *number = has_line && has_kind(exception, line, OBJECT_INT)
					 ? object_exact_repr(reader, line)
					 : NULL;

	if (!text || (has_file && !path) || (has_line && !number))
		return NULL;
	if (!path && !number)
		return TAKE(text);
	return format("%s (%s%s%s%s)", text, path ? base_name(path) : "",
		      path && number ? ", " : "", number ? "line " : "", number ?: "");
}

static char *syntax_message(const struct exception *exception)
{
	const uint64_t *members = exception->members;
	const uint64_t *arguments = exception->arguments.items;
	AUTO_ADDRESSES object_addresses place = { 0 };

	if (exception->is_instance)
		return locate_syntax(exception, members[0], members[1], members[2]);
	if (exception->argument_count != 2)
		return locate_syntax(exception, exception->argument_count ? arguments[0] : 0, 0, 0);
	return object_items_at(exception->reader, arguments[1], 2, &place) && place.count == 2
		       ? locate_syntax(exception, arguments[0], place.items[0], place.items[1])
		       : NULL;
}

/* Spells the one byte or character of `input` that a codec failed at. */
static char *name_unit(struct object_reader *reader, const struct object *input, uint64_t index)
{
	struct py_text text;
	uint32_t unit = 0;

	if (!object_locate_text(reader, input, 1, &text) ||
	    !reader_copy(reader, text.address + index * text.size, &unit, text.size))
		return NULL;
	if (!text.width)
		return format("byte 0x%02x", unit);
	if (unit <= UINT8_MAX)
		return format("character '\\x%02x'", unit);
	return format(unit <= UINT16_MAX ? "character '\\u%04x'" : "character '\\U%08x'", unit);
}

static char *codec_message(const struct exception *exception)
{
	struct object_reader *reader = exception->reader;
	AUTO_FREE char *codec = text_of(exception, exception->members[0]);
	AUTO_FREE char *reason = text_of(exception, exception->members[4]);
	uint64_t start = exception->members[2];
	uint64_t end = exception->members[3];
	struct object input;

	if (!codec || !reason || !object_load(reader, exception->members[1], &input) ||
	    (input.type->kind != OBJECT_BYTES && input.type->kind != OBJECT_STR) || start >= end ||
	    end > object_first_word(reader, &input))
		return NULL;

	bool decodes = input.type->kind == OBJECT_BYTES;
	if (end > start + 1)
		return format("'%s' codec can't %s in position %" PRIu64 "-%" PRIu64 ": %s", codec,
			      decodes ? "decode bytes" : "encode characters", start, end - 1,
			      reason);

	AUTO_FREE char *unit = name_unit(reader, &input, start);
	return unit ? format("'%s' codec can't %s %s in position %" PRIu64 ": %s", codec,
			     decodes ? "decode" : "encode", unit, start, reason)
		    : NULL;
}

static char *group_message(const struct exception *exception)
{
	AUTO_FREE char *text = text_of(exception, exception->members[0]);
	struct object members;

	if (!text ||
	    !object_load_as(exception->reader, exception->members[1], OBJECT_TUPLE, &members))
		return NULL;

	uint64_t count = object_first_word(exception->reader, &members);
	return format("%s (%" PRIu64 " sub-exception%s)", text, count, count > 1 ? "s" : "");
}

static char *message_at(struct object_reader *reader, struct raised raised, int nesting)
{
	static const struct {
		const char *owner;
		char *(*make)(const struct exception *exception);
	} makers[] = {
		{ "BaseException", plain_message },      { "KeyError", key_message },
		{ "ImportError", import_message },       { "OSError", system_message },
		{ "SyntaxError", syntax_message },       { "UnicodeDecodeError", codec_message },
		{ "UnicodeEncodeError", codec_message }, { "BaseExceptionGroup", group_message },
	};
	struct exception exception = { .reader = reader, .nesting = nesting };
	const char *owner = owner_of_slot(reader, raised.type, TYPE_STR);
	char *message = NULL;

	/* A class's own constructor, which has yet to run, can make anything of its arguments. */
	bool is_known = owner && nesting <= MAX_NESTED_EXCEPTIONS &&
			read_exception(raised, &exception) &&
			(exception.is_instance || (owner_of_slot(reader, raised.type, TYPE_INIT) &&
						   owner_of_slot(reader, raised.type, TYPE_NEW)));
	for (size_t i = 0; is_known && i < ARRAY_SIZE(makers); i++) {
		if (equals(makers[i].owner, owner))
			message = makers[i].make(&exception);
	}
	vector_free(&exception.arguments);
	return message;
}

char *exception_message(struct object_reader *reader, struct raised raised)
{
	return message_at(reader, raised, 0);
}

char *exception_arguments(struct object_reader *reader, struct raised raised)
{
	struct exception exception = { .reader = reader };
	bool is_read = read_exception(raised, &exception);
	uint64_t only = is_read && exception.argument_count == 1 ? exception.arguments.items[0] : 0;

	vector_free(&exception.arguments);
	if (!is_read)
		return strdup("(<unreadable>)");
	if (!only)
		return exception.tuple ? object_repr(reader, exception.tuple) : strdup("()");

	AUTO_FREE char *text = object_repr(reader, only);
	return text ? format("(%s)", text) : NULL;
}
