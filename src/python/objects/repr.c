#include "python/objects/repr.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "python/objects/modules.h"
#include "python/objects/number_repr.h"
#include "python/objects/object_name.h"
#include "python/objects/object_text.h"
#include "python/objects/string_decode.h"

#define LAST_CODE_POINT 0x10ffff

struct printer {
	struct object_reader *reader;
	VECTOR(char) text;
	bool failed;
	bool differs; /* from what repr() would give */
	uint64_t enclosing[REPR_MAX_DEPTH];
	size_t depth;
};

static void put_value(struct printer *printer, uint64_t address);

static void put(struct printer *printer, const char *text)
{
	if (!vector_append(&printer->text, text, strlen(text)))
		printer->failed = true;
}

PRINTF_LIKE(2) static void put_short(struct printer *printer, const char *format, ...)
{
	char text[48];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put(printer, text);
}

static bool is_full(const struct printer *printer)
{
	return printer->text.count >= REPR_MAX_BYTES;
}

static bool is_python2(const struct printer *printer)
{
	return !reader_is_from(printer->reader, 0);
}

static bool put_int(struct printer *printer, const struct object *object)
{
	uint32_t digits[INT_REPR_MAX_DIGITS] = { 0 };
	char text[INT_REPR_BYTES];
	bool is_negative;
	uint64_t count;

	if (!object_int_shape(printer->reader, object, &is_negative, &count))
		return false;

	/* Of one that is too long to write out, only the highest digits are needed. */
	size_t kept = MIN(count, ARRAY_SIZE(digits));
	if (!object_copy(printer->reader, object,
			 printer->reader->layout.int_digits + (count - kept) * sizeof(*digits),
			 digits, kept * sizeof(*digits)) ||
	    (kept && !digits[kept - 1]))
		return false;
	for (size_t i = 0; i < kept; i++)
		if (digits[i] >> OBJECT_DIGIT_BITS)
			return false;
	if (kept < count) {
		printer->differs = true;
		put_short(printer, "<%sint of %" PRIu64 " bits>", is_negative ? "negative " : "",
			  (count - 1) * OBJECT_DIGIT_BITS + 32 - __builtin_clz(digits[kept - 1]));
		return true;
	}
	int_repr(digits, kept, text);
	put(printer, is_negative ? "-" : "");
	put(printer, text);
	put(printer, is_python2(printer) ? "L" : "");
	return true;
}

static bool put_word_sized(struct printer *printer, const struct object *object)
{
	uint64_t value;

	if (!object_unsigned(printer->reader, object, &value))
		return false;
	if (object->type->kind == OBJECT_WORD_INT)
		put_short(printer, "%" PRId64, (int64_t)value);
	else if (value <= 1)
		put(printer, value ? "True" : "False");
	else
		return false;
	return true;
}

static bool put_float(struct printer *printer, const struct object *object)
{
	char text[FLOAT_REPR_BYTES];
	double value = 0;

	if (!object_copy(printer->reader, object, printer->reader->layout.header, &value,
			 sizeof(value)))
		return false;
	float_repr(value, text);
	put(printer, text);
	return true;
}

/* Unicode's controls, format characters, separators, surrogates and private characters. Python also
 * escapes those that its version of Unicode has not assigned. */
static bool is_printable(uint32_t character)
{
	static const uint32_t unprintable[][2] = {
		{ 0x0, 0x1f },        { 0x7f, 0xa0 },
		{ 0xad, 0xad },       { 0x600, 0x605 },
		{ 0x61c, 0x61c },     { 0x6dd, 0x6dd },
		{ 0x70f, 0x70f },     { 0x890, 0x891 },
		{ 0x8e2, 0x8e2 },     { 0x1680, 0x1680 },
		{ 0x180e, 0x180e },   { 0x2000, 0x200f },
		{ 0x2028, 0x202f },   { 0x205f, 0x206f },
		{ 0x3000, 0x3000 },   { 0xd800, 0xf8ff },
		{ 0xfeff, 0xfeff },   { 0xfff0, 0xfffb },
		{ 0xfffe, 0xffff },   { 0x110bd, 0x110bd },
		{ 0x110cd, 0x110cd }, { 0x13430, 0x1343f },
		{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a },
		{ 0xe0000, 0xe00ff }, { 0xe01f0, LAST_CODE_POINT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(unprintable) && character >= unprintable[i][0]; i++)
		if (character <= unprintable[i][1])
			return false;
	return true;
}

static void put_as_utf8(struct printer *printer, uint32_t character)
{
	const struct py_text single = { .size = sizeof(character), .width = sizeof(character) };
	AUTO_FREE char *utf8 = python_string_decode(&single, (const uint8_t *)&character);

	printer->failed |= !utf8;
	put(printer, utf8 ? utf8 : "");
}

static void put_character(struct printer *printer, uint32_t character, char quote, bool only_ascii)
{
	if (character == (uint32_t)quote || character == '\\')
		put_short(printer, "\\%c", (char)character);
	else if (character == '\n' || character == '\r' || character == '\t')
		put(printer, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
	else if (is_printable(character) && (character < 0x80 || !only_ascii))
		put_as_utf8(printer, character);
	else if (character <= 0xffff)
		put_short(printer, character <= 0xff ? "\\x%02x" : "\\u%04x", character);
	else
		put_short(printer, "\\U%08x", character);
}

/* The start of a str, as code points, or of a bytes object. */
struct characters {
	uint32_t items[REPR_MAX_CHARACTERS];
	size_t count;
	bool is_cut;
};

static bool read_characters(struct object_reader *reader, const struct object *object,
			    struct characters *characters)
{
	uint8_t contents[sizeof(characters->items)];
	struct py_text text;

	if (!object_locate_text(reader, object, REPR_MAX_CHARACTERS, &text) ||
	    !object_copy_text(reader, object, &text, contents))
		return false;

	size_t width = MAX(text.width, 1);
	*characters = (struct characters){ .count = text.size / width, .is_cut = text.is_cut };
	for (size_t i = 0; i < characters->count; i++) {
		memcpy(&characters->items[i], contents + i * width, width);
		if (characters->items[i] > LAST_CODE_POINT)
			return false;
	}
	return true;
}

static char choose_quote(const struct characters *characters)
{
	bool has_single = false;

	for (size_t i = 0; i < characters->count; i++) {
		if (characters->items[i] == '"')
			return '\'';
		has_single |= characters->items[i] == '\'';
	}
	return has_single ? '"' : '\'';
}

/* Python 2 was built for one of two widths, and only sys.maxunicode tells which. */
static void learn_unicode_width(struct object_reader *reader)
{
	AUTO_ADDRESSES object_addresses interpreters = { 0 };
	AUTO_ITEMS dict_items modules = { 0 };
	struct object largest;
	uint64_t value;

	modules_list_interpreters(reader, &interpreters);
	if (interpreters.count && modules_read(reader, interpreters.items[0], &modules) &&
	    object_load(reader, modules_global(reader, &modules, "sys", "maxunicode"), &largest) &&
	    object_unsigned(reader, &largest, &value))
		reader->unicode_width = value > UINT16_MAX ? 4 : 2;
}

static bool put_string(struct printer *printer, const struct object *object)
{
	bool is_bytes = object->type->kind == OBJECT_BYTES;
	struct characters characters;
	size_t shown = 0;

	if (is_python2(printer) && !is_bytes && !printer->reader->unicode_width)
		learn_unicode_width(printer->reader);
	if (!read_characters(printer->reader, object, &characters))
		return false;

	char quote = choose_quote(&characters);
	if (is_bytes != is_python2(printer))
		put(printer, is_bytes ? "b" : "u");
	put_short(printer, "%c", quote);
	for (; shown < characters.count && !is_full(printer); shown++)
		put_character(printer, characters.items[shown], quote,
			      is_bytes || is_python2(printer));

	bool is_cut = characters.is_cut || shown < characters.count;
	put_short(printer, "%c%s", quote, is_cut ? "..." : "");
	printer->differs |= is_cut;
	return true;
}

/* For a dict, keys and values take turns. */
static bool read_members(struct object_reader *reader, const struct object *object,
			 object_addresses *members, uint64_t *total)
{
	AUTO_ITEMS dict_items items = { 0 };

	if (object->type->kind != OBJECT_DICT)
		return object_items(reader, object, REPR_MAX_ITEMS, members, total);
	*total = object_word(reader, object, reader->layout.dict_count);
	if (!dict_read(reader, object->address, REPR_MAX_ITEMS, &items) ||
	    items.count != MIN(*total, REPR_MAX_ITEMS))
		return false;
	vector_for_each(item, &items)
		if (!vector_push(members, item->key) || !vector_push(members, item->value))
			return false;
	return true;
}

/* False where the contents are left out: too deep, or inside itself. */
static bool enter(struct printer *printer, const struct object *object)
{
	if (printer->depth == REPR_MAX_DEPTH)
		return false;
	for (size_t i = 0; i < printer->depth; i++)
		if (printer->enclosing[i] == object->address)
			return false;
	printer->enclosing[printer->depth++] = object->address;
	return true;
}

static void put_members(struct printer *printer, const struct object *object,
			const object_addresses *members, uint64_t total)
{
	size_t step = object->type->kind == OBJECT_DICT ? 2 : 1;
	size_t shown = 0;

	if (enter(printer, object)) {
		for (; shown * step < members->count && !is_full(printer); shown++) {
			put(printer, shown ? ", " : "");
			for (size_t i = 0; i < step; i++) {
				put(printer, i ? ": " : "");
				put_value(printer, members->items[shown * step + i]);
			}
		}
		printer->depth--;
	}
	printer->differs |= shown < total;
	if (shown < total)
		put(printer, shown ? ", ..." : "...");
	else if (total == 1 && object->type->kind == OBJECT_TUPLE)
		put(printer, ",");
}

struct brackets {
	const char *opening, *closing;
};

static struct brackets brackets_of(const struct printer *printer, enum object_kind kind,
				   bool is_empty)
{
	bool is_frozen = kind == OBJECT_FROZENSET;

	if (kind == OBJECT_TUPLE)
		return (struct brackets){ "(", ")" };
	if (kind == OBJECT_LIST)
		return (struct brackets){ "[", "]" };
	if (kind != OBJECT_DICT && is_python2(printer))
		return (struct brackets){ is_frozen ? "frozenset([" : "set([", "])" };
	if (kind != OBJECT_DICT && is_empty)
		return (struct brackets){ is_frozen ? "frozenset(" : "set(", ")" };
	return is_frozen ? (struct brackets){ "frozenset({", "})" } : (struct brackets){ "{", "}" };
}

static bool put_container(struct printer *printer, const struct object *object)
{
	AUTO_ADDRESSES object_addresses members = { 0 };
	uint64_t total = 0;

	if (!read_members(printer->reader, object, &members, &total))
		return false;

	struct brackets brackets = brackets_of(printer, object->type->kind, !total);
	put(printer, brackets.opening);
	put_members(printer, object, &members, total);
	put(printer, brackets.closing);
	return true;
}

static void put_cell(struct printer *printer, const struct object *object)
{
	uint64_t contents = object_first_word(printer->reader, object);
	object_addresses members = { .items = &contents, .count = 1 };

	put(printer, "<cell: ");
	if (contents)
		put_members(printer, object, &members, 1);
	put(printer, contents ? ">" : "empty>");
}

static void put_raw(struct printer *printer, const char *bytes)
{
	AUTO_FREE char *text = text_to_utf8(bytes);

	printer->failed |= !text;
	put(printer, text ?: "");
}

static void put_names(struct printer *printer, const struct object *object)
{
	struct object_name name;
	bool is_named = object_name_read(printer->reader, object, &name);

	put(printer, "<");
	put_raw(printer, is_named ? name.sort : object->type->name);
	if (is_named) {
		put(printer, name.is_quoted ? " '" : " ");
		put_raw(printer, name.text);
		put(printer, name.is_quoted ? "'" : "");
	}
	put(printer, ">");
	free(name.text);
}

/* It writes nothing when it fails. */
static bool put_object(struct printer *printer, const struct object *object)
{
	switch (object->type->kind) {
	case OBJECT_NONE:
		put(printer, "None");
		return true;
	case OBJECT_BOOL:
	case OBJECT_WORD_INT:
		return put_word_sized(printer, object);
	case OBJECT_INT:
		return put_int(printer, object);
	case OBJECT_FLOAT:
		return put_float(printer, object);
	case OBJECT_STR:
	case OBJECT_BYTES:
		return put_string(printer, object);
	case OBJECT_CELL:
		put_cell(printer, object);
		return true;
	case OBJECT_OTHER:
		put_names(printer, object);
		return true;
	default:
		return put_container(printer, object);
	}
}

static void put_value(struct printer *printer, uint64_t address)
{
	struct object object;
	bool is_put =
		object_load(printer->reader, address, &object) && put_object(printer, &object);

	if (!is_put)
		put(printer, "<unreadable>");
	printer->differs |=
		!is_put || object.type->kind == OBJECT_OTHER || object.type->kind == OBJECT_CELL;
}

static char *print(struct object_reader *reader, uint64_t address, bool must_be_exact)
{
	struct printer printer = { .reader = reader };

	put_value(&printer, address);
	if (printer.failed || (must_be_exact && printer.differs) ||
	    !vector_push(&printer.text, '\0'))
		vector_free(&printer.text);
	return printer.text.items;
}

char *object_repr(struct object_reader *reader, uint64_t address)
{
	return print(reader, address, false);
}

char *object_exact_repr(struct object_reader *reader, uint64_t address)
{
	return print(reader, address, true);
}
