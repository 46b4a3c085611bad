#include "python/tasks/greenlet_waiters.h"

#include "python/objects/dict.h"

#define MAX_LINKS 1024

static bool is_of_gevent(struct object_reader *reader, const struct object *greenlet)
{
	return object_inherits(reader, greenlet, "gevent._gevent_cgreenlet.Greenlet") ||
	       dict_attribute(reader, greenlet->address, "_links");
}

/* The object that a method is bound to, in Python or in C; or 0. */
static uint64_t self_of(struct object_reader *reader, uint64_t address)
{
	struct object method;

	if (!object_load(reader, address, &method))
		return 0;
	return object_builtin_self(reader, &method) ?: object_method_self(reader, address);
}

/* A Waiter holds its hub, and then the greenlet that waits. */
static void add_held_waiter(struct object_reader *reader, const struct object *waiter,
			    object_addresses *waiters)
{
	AUTO_ADDRESSES object_addresses held = { 0 };
	struct object object;

	object_list_held(reader, waiter, &held);
	vector_for_each(address, &held) {
		if (object_load(reader, *address, &object) &&
		    object_inherits(reader, &object, "greenlet.greenlet") &&
		    !object_inherits(reader, &object, "Hub") && !vector_push(waiters, *address))
			return;
	}
}

static void add_linked(struct object_reader *reader, const struct object *list,
		       object_addresses *waiters)
{
	AUTO_ADDRESSES object_addresses links = { 0 };
	struct object self;
	uint64_t total;

	object_items(reader, list, MAX_LINKS, &links, &total);
	vector_for_each(link, &links) {
		if (!object_load(reader, self_of(reader, *link), &self))
			continue;
		if (object_inherits(reader, &self, "gevent._gevent_c_waiter.Waiter") ||
		    object_inherits(reader, &self, "Waiter"))
			add_held_waiter(reader, &self, waiters);
		else if (object_inherits(reader, &self, "greenlet.greenlet") &&
			 !object_method_self(reader, *link) && !vector_push(waiters, self.address))
			return;
	}
}

/* gevent is usually compiled, and then its members have no names. The links are its only list. */
void greenlet_list_waiters(struct object_reader *reader, uint64_t address,
			   object_addresses *waiters)
{
	AUTO_ADDRESSES object_addresses members = { 0 };
	struct object object;
	struct object list;

	if (!object_load(reader, address, &object) || !is_of_gevent(reader, &object))
		return;
	object_list_held(reader, &object, &members);
	vector_for_each(member, &members) {
		if (object_load_as(reader, *member, OBJECT_LIST, &list))
			add_linked(reader, &list, waiters);
	}
}
