#include "python/objects/locals.h"

#include <inttypes.h>
#include <stdio.h>

#include "python/objects/object_text.h"
#include "python/objects/repr.h"

#define MAX_VARIABLES 1024
#define MAX_READS 100000
#define SPARE_READS 16
#define MAX_ATTEMPTS 3

#define CODE_HAS_VARARGS 0x4
#define CODE_HAS_VARKEYWORDS 0x8
#define KIND_IS_CELL_OR_FREE 0xc0

/* A frame and its code. */
struct function_frame {
	struct object_reader *reader;
	struct object code;
	uint64_t slots;
	size_t argument_count;
	python_locals *locals;
};

struct variable {
	uint64_t name;
	size_t slot;
	bool is_in_cell;
	bool is_argument;
};

/* When large values have used up the allowance, the remaining names and small values still show. */
static void top_up(struct object_reader *reader)
{
	reader->reads_left = MAX(reader->reads_left, SPARE_READS);
}

/* `text` is NULL for an unbound variable. */
static bool read_value(const struct function_frame *function, const struct variable *variable,
		       char **text)
{
	struct object_reader *reader = function->reader;
	uint64_t slot = 0;
	struct object cell;

	*text = NULL;
	top_up(reader);
	if (!reader_copy(reader, function->slots + variable->slot * sizeof(slot), &slot,
			 sizeof(slot)))
		return false;
	if (reader_is_from(reader, 14) && (slot & SLOT_TAG_BITS) == SLOT_TAG_BITS) {
		char number[sizeof("-9223372036854775808")];

		snprintf(number, sizeof(number), "%" PRId64, (int64_t)slot >> 2);
		*text = strdup(number);
		return *text;
	}

	uint64_t address = slot & ~SLOT_TAG_BITS;
	/* An inlined comprehension puts its own plain value in the slot of a cell of the same name.
	 */
	if (variable->is_in_cell && object_load_as(reader, address, OBJECT_CELL, &cell))
		address = object_first_word(reader, &cell);
	if (address)
		*text = object_repr(reader, address);
	return *text || !address;
}

/* Other threads can change a value while it is read, so it counts once it reads the same twice. */
static bool read_settled_value(const struct function_frame *function,
			       const struct variable *variable, char **text)
{
	if (!read_value(function, variable, text))
		return false;
	for (int i = 1; *text && i < MAX_ATTEMPTS; i++) {
		AUTO_FREE char *earlier = *text;

		if (!read_value(function, variable, text))
			return false;
		if (*text && equals(*text, earlier))
			return true;
	}
	if (!*text)
		return true;
	free(*text);
	*text = strdup("<changing>");
	return *text;
}

static bool add_variable(const struct function_frame *function, const struct variable *variable)
{
	char *text;

	if (!read_settled_value(function, variable, &text))
		return false;
	if (!text)
		return true;

	top_up(function->reader);

	struct python_local local = {
		.name = object_text(function->reader, variable->name, PY_MAX_NAME_CHARACTERS),
		.value = text,
		.is_argument = variable->is_argument,
	};
	if (local.name && vector_push(function->locals, local))
		return true;
	free(local.name);
	free(local.value);
	return false;
}

static bool read_names(const struct function_frame *function, uint32_t member,
		       object_addresses *names, uint64_t *total)
{
	struct object tuple;

	return object_load_as(function->reader,
			      object_word(function->reader, &function->code, member), OBJECT_TUPLE,
			      &tuple) &&
	       object_items(function->reader, &tuple, MAX_VARIABLES, names, total);
}

/* From 3.11 each variable has one slot, and a byte that gives its kind. */
static bool add_by_kinds(const struct function_frame *function)
{
	struct object_reader *reader = function->reader;
	AUTO_ADDRESSES object_addresses names = { 0 };
	uint8_t kinds[MAX_VARIABLES];
	struct object bytes;
	uint64_t total;

	if (!read_names(function, reader->layout.code_local_names, &names, &total) ||
	    !object_load_as(reader,
			    object_word(reader, &function->code, reader->layout.code_local_kinds),
			    OBJECT_BYTES, &bytes) ||
	    object_first_word(reader, &bytes) != total ||
	    !object_copy(reader, &bytes, reader->runtime->interpreter.layout.bytes_data, kinds,
			 names.count))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		struct variable variable = { names.items[i], i, kinds[i] & KIND_IS_CELL_OR_FREE,
					     i < function->argument_count };

		if (!add_variable(function, &variable))
			return false;
	}
	return true;
}

/* Up to 3.10 the slots of cells and free variables follow the others. A captured argument has one
 * of each, and only its cell is kept up to date. */
static bool add_by_groups(const struct function_frame *function)
{
	const struct object_layout *layout = &function->reader->layout;
	AUTO_ADDRESSES object_addresses plain = { 0 };
	AUTO_ADDRESSES object_addresses cells = { 0 };
	uint64_t first_cell;
	uint64_t total;

	if (!read_names(function, layout->code_local_names, &plain, &first_cell) ||
	    !read_names(function, layout->code_cell_names, &cells, &total) ||
	    (total == cells.count &&
	     !read_names(function, layout->code_free_names, &cells, &total)))
		return false;
	for (size_t i = 0; i < plain.count; i++) {
		struct variable variable = { plain.items[i], i, false,
					     i < function->argument_count };

		for (size_t cell = 0; cell < cells.count; cell++) {
			if (cells.items[cell] == variable.name) {
				variable.slot = first_cell + cell;
				variable.is_in_cell = true;
				cells.items[cell] = 0;
			}
		}
		if (!add_variable(function, &variable))
			return false;
	}
	for (size_t i = 0; i < cells.count; i++) {
		struct variable variable = { cells.items[i], first_cell + i, true, false };

		if (variable.name && !add_variable(function, &variable))
			return false;
	}
	return true;
}

static size_t count_arguments(struct object_reader *reader, const struct object *code)
{
	const struct object_layout *layout = &reader->layout;
	uint64_t flags = object_word(reader, code, layout->code_flags);
	size_t count = (uint32_t)object_word(reader, code, layout->code_positional_count);

	if (layout->code_keyword_count)
		count += (uint32_t)object_word(reader, code, layout->code_keyword_count);
	return count + !!(flags & CODE_HAS_VARARGS) + !!(flags & CODE_HAS_VARKEYWORDS);
}

bool python_read_locals(const struct python_runtime *runtime, const struct memory *memory,
			uint64_t frame, python_locals *locals)
{
	AUTO_READER struct object_reader reader = object_reader_of(runtime, memory, MAX_READS);
	struct function_frame function = {
		.reader = &reader,
		.slots = frame + reader.layout.frame_locals,
		.locals = locals,
	};
	uint64_t code_member = frame + runtime->interpreter.layout.frame_code;
	uint64_t code = reader_word(&reader, code_member);

	if (!object_load(&reader, code & ~SLOT_TAG_BITS, &function.code) ||
	    function.code.type->address != runtime->interpreter.code_type)
		return false;
	function.argument_count = count_arguments(&reader, &function.code);
	if ((reader_is_from(&reader, 11) ? add_by_kinds(&function) : add_by_groups(&function)) &&
	    memory_word(memory, code_member) == code)
		return true;
	python_locals_clear(locals);
	return false;
}

void python_locals_clear(python_locals *locals)
{
	vector_for_each(local, locals) {
		free(local->name);
		free(local->value);
	}
	vector_free(locals);
}

void stack_locals_cut(stack_locals *locals, size_t count)
{
	while (locals->count > count)
		python_locals_clear(&locals->items[--locals->count]);
	if (!count)
		vector_free(locals);
}
