#include "python/locks/releasers.h"

#include "python/locks/references.h"

#define MAX_MEMBERS 1024
#define MAX_NESTING 4

struct releaser {
	const struct lock_code *code;
	uint64_t global; /* the name of the function, or of its class */
};

typedef VECTOR(struct releaser) releaser_list;

struct scan {
	struct lock_reader *reader;
	releaser_list *found;
	uint64_t global;
};

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void scan_code(const struct scan *scan, const struct lock_code *code, int nesting)
{
	struct object_reader *objects = &scan->reader->objects;
	AUTO_ADDRESSES object_addresses constants = { 0 };

	if (!code || code->home != HOME_OTHER || !objects->reads_left)
		return;
	if (code->releases_first &&
	    !vector_push(scan->found, (struct releaser){ code, scan->global }))
		objects->reads_left = 0;
	if (nesting < MAX_NESTING)
		object_items_at(objects,
				object_word(objects, &code->object, objects->layout.code_constants),
				MAX_MEMBERS, &constants);
	lock_reader_charge(scan->reader, constants.count);
	vector_for_each(constant, &constants)
		scan_code(scan, lock_code_at(scan->reader, *constant), nesting + 1);
}

/* A decorator such as @contextmanager leaves the function itself in an attribute. */
static void scan_function(const struct scan *scan, uint64_t address)
{
	struct object_reader *objects = &scan->reader->objects;
	struct object function;

	for (int i = 0; i < MAX_NESTING && object_load(objects, address, &function); i++) {
		const struct lock_code *code = lock_code_of(scan->reader, &function);

		if (!code)
			return;
		scan_code(scan, code, 0);
		address = dict_attribute(objects, address, "__wrapped__");
	}
}

static void scan_module(struct lock_reader *reader, const struct lock_frame *frame,
			releaser_list *found)
{
	AUTO_ITEMS dict_items globals = { 0 };
	struct object object;

	references_globals(reader, frame, &globals);
	vector_for_each(global, &globals) {
		struct scan scan = { reader, found, global->key };
		AUTO_ITEMS dict_items members = { 0 };

		if (object_load(&reader->objects, global->value, &object) &&
		    object_inherits(&reader->objects, &object, "type"))
			dict_read_attributes(&reader->objects, global->value, &members);
		else
			scan_function(&scan, global->value);
		vector_for_each(member, &members)
			scan_function(&scan, member->value);
	}
}

static bool names_lock(const struct lock_code *code, const references *all,
		       const dict_items *globals, uint64_t lock)
{
	vector_for_each(global, globals) {
		if (global->value == lock && lock_code_names(code, global->key))
			return true;
	}
	vector_for_each(reference, all) {
		for (size_t i = reference->name_count; reference->target == lock && i--;) {
			if (reference->names[i] && lock_code_names(code, reference->names[i]))
				return true;
		}
	}
	return false;
}

static bool can_pass_on(struct lock_reader *reader, const references *all, uint64_t lock)
{
	vector_for_each(reference, all) {
		AUTO_ITEMS dict_items attributes = { 0 };

		if (reference->target == lock)
			return true;
		if (reference->name_count == 1)
			dict_read_attributes(&reader->objects, reference->target, &attributes);
		vector_for_each(attribute, &attributes) {
			if (attribute->value == lock)
				return true;
		}
	}
	return false;
}

bool releasers_threaten(struct releasers *releasers, struct lock_reader *reader,
			const struct lock_frame *frame, uint64_t lock, bool has_taken_it)
{
	uint64_t module = lock_frame_globals(reader, frame);
	releaser_list *found = table_find(&releasers->modules, &module, sizeof(module));
	AUTO_ITEMS dict_items globals = { 0 };
	references all = { 0 };

	if (!found) {
		found = table_add(&releasers->modules, &module, sizeof(module), sizeof(*found));
		if (!found)
			return true;
		scan_module(reader, frame, found);
	}
	if (!found->count)
		return false;
	references_globals(reader, frame, &globals);
	references_read(reader, frame, &all);

	bool has_lock = has_taken_it || can_pass_on(reader, &all, lock);
	bool is_threatened = false;
	for (size_t i = 0; i < found->count && !is_threatened; i++) {
		const struct releaser *releaser = &found->items[i];
		bool is_called = lock_code_names(frame->code, releaser->global) ||
				 lock_code_names(frame->code, releaser->code->name);

		lock_reader_charge(reader, globals.count + all.count);
		is_threatened = !reader->objects.reads_left || (has_lock && is_called) ||
				names_lock(releaser->code, &all, &globals, lock);
	}
	vector_free(&all);
	return is_threatened;
}

void releasers_clear(struct releasers *releasers)
{
	table_for_each(releaser_list, found, &releasers->modules)
		vector_free(found);
	table_clear(&releasers->modules);
}
