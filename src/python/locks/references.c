#include "python/locks/references.h"

#include <stdio.h>

#include "python/locks/lock_object.h"
#include "python/objects/object_text.h"

#define MAX_GLOBALS 4096
#define MAX_REFERENCES 1024
#define MAX_ITEMS 64
#define MAX_NAME_CHARACTERS 64

void references_globals(struct lock_reader *reader, const struct lock_frame *frame,
			dict_items *globals)
{
	dict_read(&reader->objects, lock_frame_globals(reader, frame), MAX_GLOBALS, globals);
}

static void add(references *all, struct reference from, uint64_t name, uint64_t target)
{
	if (!target || from.name_count == MAX_REFERENCE_STEPS || all->count == MAX_REFERENCES)
		return;
	from.target = target;
	from.names[from.name_count++] = name;
	from.is_indirect |= !name;
	(void)vector_push(all, from);
}

static void add_named(references *all, struct reference from, const struct lock_code *code,
		      const dict_items *items)
{
	vector_for_each(item, items) {
		if (lock_code_names(code, item->key))
			add(all, from, item->key, item->value);
	}
}

static void follow(struct object_reader *objects, const struct lock_code *code,
		   struct reference from, references *all)
{
	AUTO_ADDRESSES object_addresses members = { 0 };
	AUTO_ITEMS dict_items items = { 0 };
	struct object object;
	uint64_t total;

	if (from.name_count == MAX_REFERENCE_STEPS || !object_load(objects, from.target, &object))
		return;
	if (object.type->kind == OBJECT_DICT) {
		dict_read(objects, from.target, MAX_ITEMS, &items);
		vector_for_each(item, &items)
			add(all, from, 0, item->value);
	} else if (object.type->kind != OBJECT_OTHER) {
		if (object.type->kind == OBJECT_LIST || object.type->kind == OBJECT_TUPLE)
			object_items(objects, &object, MAX_ITEMS, &members, &total);
		vector_for_each(member, &members)
			add(all, from, 0, *member);
	} else if (dict_read_attributes(objects, from.target, &items)) {
		add_named(all, from, code, &items);
	} else {
		add(all, from, 0, object_builtin_self(objects, &object));
	}
}

void references_read(struct lock_reader *reader, const struct lock_frame *frame, references *all)
{
	AUTO_ITEMS dict_items globals = { 0 };
	AUTO_ITEMS dict_items variables = { 0 };

	references_globals(reader, frame, &globals);
	add_named(all, (struct reference){ 0 }, frame->code, &globals);
	lock_frame_variables(reader, frame, &variables);
	vector_for_each(variable, &variables)
		add(all, (struct reference){ 0 }, variable->key, variable->value);
	for (size_t i = 0; i < all->count; i++) {
		follow(&reader->objects, frame->code, all->items[i], all);
		all->items[i].target = lock_unwrap(&reader->objects, all->items[i].target);
	}
}

static char *spell(struct object_reader *objects, const struct reference *reference)
{
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < reference->name_count; i++) {
		AUTO_FREE char *name =
			object_text(objects, reference->names[i], MAX_NAME_CHARACTERS);
		AUTO_FREE char *before = TAKE(text);
		char *joined;

		if (!name || asprintf(&joined, "%s%s%s", before ?: "", i ? "." : "", name) < 0)
			return NULL;
		text = joined;
	}
	return TAKE(text);
}

static const struct reference *find_direct(const references *all, uint64_t lock)
{
	vector_for_each(reference, all) {
		if (reference->target == lock && !reference->is_indirect)
			return reference;
	}
	return NULL;
}

/* A global's name is the same in every thread, which that of an argument is not. */
char *references_name(struct lock_reader *reader, const struct lock_frame *frame, uint64_t lock)
{
	AUTO_ITEMS dict_items globals = { 0 };
	references all = { 0 };
	uint64_t global = 0;

	references_globals(reader, frame, &globals);
	vector_for_each(item, &globals) {
		if (item->value == lock && (!global || lock_code_names(frame->code, item->key)))
			global = item->key;
	}
	if (global)
		return object_text(&reader->objects, global, MAX_NAME_CHARACTERS);
	references_read(reader, frame, &all);

	const struct reference *found = find_direct(&all, lock);
	char *name = found ? spell(&reader->objects, found) : NULL;
	vector_free(&all);
	return name;
}
