#include "python/tasks/variables.h"

#include "python/objects/object_text.h"

#define MAX_VARIABLES 64

/* Gives the number of names in a tuple of a code object, and where one is among them; else 0. */
static size_t find_variable(struct object_reader *reader, uint64_t member, const char *name,
			    size_t *index)
{
	AUTO_ADDRESSES object_addresses names = { 0 };

	if (!object_items_at(reader, reader_word(reader, member), MAX_VARIABLES, &names))
		return 0;
	for (*index = 0; *index < names.count; ++*index)
		if (object_is_name(reader, names.items[*index], name))
			return names.count;
	return 0;
}

static uint64_t out_of_cell(struct object_reader *reader, uint64_t address)
{
	struct object cell;

	return object_load_as(reader, address, OBJECT_CELL, &cell)
		       ? object_first_word(reader, &cell)
		       : address;
}

uint64_t frame_variable(struct object_reader *reader, uint64_t frame, const char *name)
{
	uint64_t code = reader_word(reader, frame + reader->runtime->interpreter.layout.frame_code);
	uint64_t slots = frame + reader->layout.frame_locals;
	size_t index;

	if (!find_variable(reader, (code & ~SLOT_TAG_BITS) + reader->layout.code_local_names, name,
			   &index))
		return 0;
	return out_of_cell(reader,
			   reader_word(reader, slots + index * sizeof(uint64_t)) & ~SLOT_TAG_BITS);
}

/* The free variables are the last ones. */
uint64_t closure_variable(struct object_reader *reader, const struct object *function,
			  const char *name)
{
	AUTO_ADDRESSES object_addresses cells = { 0 };
	size_t index = 0;
	uint64_t code = object_word(reader, function, reader->layout.function_code);
	size_t count = find_variable(
		reader, code + (reader->layout.code_free_names ?: reader->layout.code_local_names),
		name, &index);

	if (!count ||
	    !object_items_at(reader, object_word(reader, function, reader->layout.function_closure),
			     MAX_VARIABLES, &cells) ||
	    count - index > cells.count)
		return 0;
	return out_of_cell(reader, cells.items[cells.count - (count - index)]);
}

bool function_is_named(struct object_reader *reader, const struct object *function,
		       const char *qualified_name)
{
	return object_is_builtin(function, "function") &&
	       object_is_name(reader,
			      object_word(reader, function, reader->layout.function_qualname),
			      qualified_name);
}
