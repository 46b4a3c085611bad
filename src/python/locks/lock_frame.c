#include "python/locks/lock_frame.h"

#include "python/objects/object_text.h"

#define MAX_NAMES 4096
#define MAX_VARIABLES 256
#define MAX_STACK_SLOTS 256

static enum code_home home_of(struct object_reader *objects, const struct object *code)
{
	uint64_t name = object_word(objects, code, objects->runtime->interpreter.layout.code_file);
	AUTO_FREE char *file = object_text(objects, name, PY_MAX_FILE_CHARACTERS);

	if (!file)
		return HOME_OTHER;
	if (equals(file, "<frozen importlib._bootstrap>"))
		return HOME_IMPORTLIB;
	if (ends_with(file, "/multiprocessing/synchronize.py"))
		return HOME_MULTIPROCESSING;

	/* Packages have modules of this name too, but not directly in the standard library. */
	char *last = strrchr(file, '/');
	if (!equals(last ? last + 1 : file, "threading.py"))
		return HOME_OTHER;
	if (!last)
		return HOME_THREADING;
	*last = '\0';
	last = strrchr(file, '/');
	return last && (starts_with(last, "/python3") || equals(last, "/Lib")) ? HOME_THREADING
									       : HOME_OTHER;
}

/* The code has them in the order of their first use. */
static void read_names(struct object_reader *objects, struct lock_code *code)
{
	object_items_at(objects, object_word(objects, &code->object, objects->layout.code_names),
			MAX_NAMES, &code->names);
	vector_for_each(name, &code->names) {
		if (object_is_name(objects, *name, "acquire")) {
			code->names_acquire = true;
		} else if (object_is_name(objects, *name, "release") ||
			   object_is_name(objects, *name, "release_lock")) {
			code->names_release = true;
			code->releases_first = !code->names_acquire;
		}
	}
	vector_sort(&code->names, compare_words);
}

const struct lock_code *lock_code_at(struct lock_reader *reader, uint64_t address)
{
	struct object_reader *objects = &reader->objects;
	const struct py_interpreter *interpreter = &objects->runtime->interpreter;
	struct lock_code *code = table_find(&reader->codes, &address, sizeof(address));
	struct object object;

	if (code || !object_load(objects, address, &object) ||
	    object.type->address != interpreter->code_type)
		return code;
	code = table_add(&reader->codes, &address, sizeof(address), sizeof(*code));
	if (!code) {
		objects->reads_left = 0;
		return NULL;
	}
	code->object = object;
	code->home = home_of(objects, &object);
	code->name = object_word(objects, &object, interpreter->layout.code_name);
	code->first_line =
		(uint32_t)object_word(objects, &object, interpreter->layout.code_first_line);
	read_names(objects, code);
	lock_reader_charge(reader, code->names.count + sizeof(*code) / sizeof(uint64_t));
	return code;
}

const struct lock_code *lock_code_of(struct lock_reader *reader, const struct object *function)
{
	struct object_reader *objects = &reader->objects;

	if (!object_is_builtin(function, "function"))
		return NULL;
	return lock_code_at(reader, object_word(objects, function, objects->layout.function_code));
}

bool lock_code_names(const struct lock_code *code, uint64_t name)
{
	size_t index = vector_count_while(own, &code->names, *own < name);

	return index < code->names.count && code->names.items[index] == name;
}

bool lock_frame_is(struct lock_reader *reader, const struct lock_frame *frame, enum code_home home,
		   const char *function)
{
	return frame->code->home == home &&
	       object_is_name(&reader->objects, frame->code->name, function);
}

uint64_t lock_frame_self(struct lock_reader *reader, const struct lock_frame *frame)
{
	struct object_reader *objects = &reader->objects;

	return reader_word(objects, frame->address + objects->layout.frame_locals) & ~SLOT_TAG_BITS;
}

uint64_t lock_frame_globals(struct lock_reader *reader, const struct lock_frame *frame)
{
	return reader_word(&reader->objects, frame->address + reader->objects.layout.frame_globals);
}

static void read_slots(struct object_reader *objects, uint64_t address, size_t count,
		       object_addresses *slots)
{
	reader_words(objects, address, count, slots);
	vector_for_each(slot, slots)
		*slot = (*slot & SLOT_TAG_BITS) == SLOT_TAG_BITS ? 0 : *slot & ~SLOT_TAG_BITS;
}

void lock_frame_variables(struct lock_reader *reader, const struct lock_frame *frame,
			  dict_items *variables)
{
	struct object_reader *objects = &reader->objects;
	const struct object_layout *layout = &objects->layout;
	const uint32_t groups[] = { layout->code_local_names, layout->code_cell_names,
				    layout->code_free_names };
	AUTO_ADDRESSES object_addresses names = { 0 };
	AUTO_ADDRESSES object_addresses slots = { 0 };
	struct object cell;

	for (size_t i = 0; i < ARRAY_SIZE(groups) && groups[i]; i++)
		object_items_at(objects, object_word(objects, &frame->code->object, groups[i]),
				MAX_VARIABLES - names.count, &names);
	read_slots(objects, frame->address + layout->frame_locals, names.count, &slots);
	for (size_t i = 0; i < MIN(names.count, slots.count); i++) {
		struct dict_item variable = { names.items[i], slots.items[i] };

		if (object_load_as(objects, variable.value, OBJECT_CELL, &cell))
			variable.value = object_first_word(objects, &cell);
		if (variable.value && !vector_push(variables, variable))
			return;
	}
}

static uint64_t value_stack_of(struct object_reader *objects, const struct lock_frame *frame)
{
	const struct object_layout *layout = &objects->layout;

	if (layout->frame_value_stack)
		return reader_word(objects, frame->address + layout->frame_value_stack);

	uint64_t names = object_word(objects, &frame->code->object, layout->code_local_names);
	return frame->address + layout->frame_locals +
	       reader_word(objects, names + layout->header) * sizeof(uint64_t);
}

void lock_frame_values(struct lock_reader *reader, const struct lock_frame *frame, size_t depth,
		       object_addresses *values)
{
	struct object_reader *objects = &reader->objects;
	size_t size = (uint32_t)object_word(objects, &frame->code->object,
					    objects->layout.code_stack_size);

	size = MIN(size, MAX_STACK_SLOTS);
	if (depth)
		read_slots(objects, value_stack_of(objects, frame), MIN(depth, size), values);
}

void lock_reader_charge(struct lock_reader *reader, size_t count)
{
	reader->objects.reads_left -= MIN(count, reader->objects.reads_left);
}

void lock_reader_clear(struct lock_reader *reader)
{
	table_for_each(struct lock_code, code, &reader->codes)
		vector_free(&code->names);
	table_clear(&reader->codes);
	object_reader_clear(&reader->objects);
}
