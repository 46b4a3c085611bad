#include "native/jit/registered_code.h"

#include "base/clock.h"

/* An image is also copied for each of its modules, and for their namers. */
#define MAX_BYTES (128 << 20)
#define MAX_PROCESS_BYTES (32 << 20)
#define MAX_PROCESS_RANGES 1024 /* an object mostly has one */
#define KEPT_MISSES 64

/* How far from its readings a sample may be presumed to be an object's. */
#define MAX_DISTANCE_NS (2 * NS_PER_SECOND)
/* An object that is replaced after so short a time may have been one of many between readings. */
#define BRIEF_LIFE_NS (50 * NS_PER_MS)
/* One that has stayed for this long is believed even in such a place. */
#define LONG_LIFE_NS (2 * NS_PER_SECOND)

enum certainty {
	CERTAIN,
	PRESUMED,
	CERTAINTY_COUNT
};

struct known_object {
	struct jit_entry entry;
	struct jit_object contents;
	struct module *modules[CERTAINTY_COUNT]; /* each made on first need */
	uint64_t read_at;
	uint64_t confirmed_at;
	uint64_t tried_at;
	enum jit_finding finding; /* of the latest try */
	bool is_replaced;
	bool shares_place;         /* other code has had its addresses, earlier or later */
	bool is_in_restless_place; /* some of that had a brief life */
};

struct jit_registry {
	struct jit_reader reader;
	VECTOR(struct known_object) objects; /* oldest first */
	size_t bytes;
	size_t range_count;
	uint64_t misses[KEPT_MISSES]; /* addresses that had code which was not registered */
	size_t miss_count;
};

static bool overlaps(const struct known_object *object, struct code_range other)
{
	vector_for_each(range, &object->contents.code) {
		if (range->start < other.end && other.start < range->end)
			return true;
	}
	return false;
}

static bool holds(const struct known_object *object, uint64_t address)
{
	return overlaps(object, (struct code_range){ address, address + 1 });
}

static bool have_common_code(const struct known_object *object, const struct known_object *other)
{
	vector_for_each(range, &other->contents.code) {
		if (overlaps(object, *range))
			return true;
	}
	return false;
}

static uint64_t life_of(const struct known_object *object)
{
	return object->confirmed_at - object->read_at;
}

static bool is_doubted(const struct known_object *object, enum certainty certainty)
{
	return certainty == PRESUMED
		       ? object->shares_place
		       : object->is_in_restless_place && life_of(object) < LONG_LIFE_NS;
}

static void tell_modules(const struct known_object *object)
{
	for (enum certainty certainty = 0; certainty < CERTAINTY_COUNT; certainty++) {
		if (object->modules[certainty])
			object->modules[certainty]->is_doubted = is_doubted(object, certainty);
	}
}

static void forget(struct registered_code *code, struct jit_registry *registry,
		   struct known_object *object)
{
	for (enum certainty certainty = 0; certainty < CERTAINTY_COUNT; certainty++)
		modules_close_object(object->modules[certainty]);
	registry->range_count -= object->contents.code.count;
	registry->bytes -= object->contents.image_size;
	code->bytes -= object->contents.image_size;
	jit_object_clear(&object->contents);
	registry->objects.count--;
	memmove(object, object + 1,
		(size_t)(registry->objects.items + registry->objects.count - object) *
			sizeof(*object));
}

static void make_room(struct registered_code *code, struct jit_registry *registry)
{
	while (registry->range_count > MAX_PROCESS_RANGES || registry->bytes > MAX_PROCESS_BYTES) {
		struct known_object *idlest = registry->objects.items;

		vector_for_each(object, &registry->objects) {
			if (object->tried_at < idlest->tried_at)
				idlest = object;
		}
		forget(code, registry, idlest);
	}
}

static void compare_with_predecessors(struct jit_registry *registry, struct known_object *added)
{
	for (size_t i = 0; i < MIN(registry->miss_count, KEPT_MISSES); i++)
		added->shares_place |= holds(added, registry->misses[i]);
	vector_for_each(old, &registry->objects) {
		if (!old->is_replaced && have_common_code(old, added))
			added->is_in_restless_place |=
				life_of(old) < BRIEF_LIFE_NS || is_doubted(old, CERTAIN);
	}
	vector_for_each(old, &registry->objects) {
		if (!have_common_code(old, added))
			continue;
		old->is_replaced = old->shares_place = added->shares_place = true;
		old->is_in_restless_place |= added->is_in_restless_place;
		tell_modules(old);
	}
}

static void note_miss(struct jit_registry *registry, uint64_t address)
{
	for (size_t i = 0; i < MIN(registry->miss_count, KEPT_MISSES); i++) {
		if (registry->misses[i] == address)
			return;
	}
	registry->misses[registry->miss_count++ % KEPT_MISSES] = address;
}

static struct known_object *discover(struct registered_view *view, uint64_t address)
{
	struct jit_registry *registry = view->registry;
	struct known_object added = { 0 };

	if (view->code->bytes > MAX_BYTES ||
	    !vector_reserve(&registry->objects, registry->objects.count + 1))
		return NULL;
	added.finding = jit_reader_fetch(&registry->reader, &view->access, address, &added.entry,
					 &added.contents);
	if (added.finding == JIT_NOT_REGISTERED && registry->reader.descriptors.count)
		note_miss(registry, address);
	if (added.finding != JIT_REGISTERED || !holds(&added, address)) {
		jit_object_clear(&added.contents);
		return NULL;
	}
	added.read_at = added.confirmed_at = added.tried_at = jit_access_now(&view->access);
	compare_with_predecessors(registry, &added);
	registry->range_count += added.contents.code.count;
	registry->bytes += added.contents.image_size;
	view->code->bytes += added.contents.image_size;
	registry->objects.items[registry->objects.count] = added;
	return &registry->objects.items[registry->objects.count++];
}

static bool has_gone(const struct known_object *object)
{
	return object->is_replaced || object->finding == JIT_NOT_REGISTERED;
}

static void check(struct registered_view *view, struct known_object *object)
{
	if (has_gone(object) || object->tried_at >= view->access.time)
		return;
	object->tried_at = jit_access_now(&view->access);
	object->finding = jit_reader_check(&view->registry->reader, &view->access, &object->entry,
					   object->contents.digest);
	if (object->finding == JIT_REGISTERED)
		object->confirmed_at = object->tried_at;
	tell_modules(object);
}

/* The object that had the address last, as far as is known at the time of the sample. */
static struct known_object *find(struct registered_view *view, uint64_t address)
{
	typeof(view->registry->objects) *objects = &view->registry->objects;
	uint64_t time = view->access.time;

	for (size_t i = objects->count; i--;) {
		struct known_object *object = &objects->items[i];

		if (!holds(object, address))
			continue;
		check(view, object);
		if (!has_gone(object) || (object->read_at <= time && time <= object->confirmed_at))
			return object;
		break;
	}
	return discover(view, address);
}

static bool may_presume(const struct known_object *object, uint64_t time)
{
	if (is_doubted(object, PRESUMED))
		return false;
	return time < object->read_at ? object->read_at - time <= MAX_DISTANCE_NS
				      : object->finding == JIT_PROCESS_GONE &&
						time - object->confirmed_at <= MAX_DISTANCE_NS;
}

static bool open_view(struct registered_view *view)
{
	const uint64_t *space = &view->access.process->space;

	view->registry = table_ensure(&view->code->registries, space, sizeof(*space),
				      sizeof(*view->registry));
	if (view->registry)
		make_room(view->code, view->registry);
	return view->registry;
}

void registered_view_locate(struct registered_view *view, uint64_t pc, struct code_place *place)
{
	struct known_object *object = view->registry || open_view(view) ? find(view, pc) : NULL;
	uint64_t time = view->access.time;

	if (!object)
		return;

	enum certainty certainty =
		object->read_at <= time && time <= object->confirmed_at ? CERTAIN : PRESUMED;
	if (certainty == PRESUMED && !may_presume(object, time))
		return;

	struct module **module = &object->modules[certainty];
	if (!*module) {
		*module = modules_open_object(view->access.modules, object->contents.image,
					      object->contents.image_size);
		tell_modules(object);
	}
	if (*module)
		*place = (struct code_place){ .module = *module,
					      .cfi = (*module)->is_doubted ? NULL : (*module)->cfi,
					      .address = pc };
}

void registered_code_close_process(struct registered_code *code, const struct process *process)
{
	struct jit_registry *registry =
		table_find(&code->registries, &process->space, sizeof(process->space));

	if (!registry)
		return;
	while (registry->objects.count)
		forget(code, registry, &registry->objects.items[registry->objects.count - 1]);
	vector_free(&registry->objects);
	jit_reader_clear(&registry->reader);
	table_remove(&code->registries, registry);
}
