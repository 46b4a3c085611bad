#include "python/tasks/parent.h"

#include "python/labels/frameworks.h"
#include "python/objects/dict.h"
#include "python/tasks/task_object.h"
#include "python/tasks/variables.h"

#define MAX_NESTING 8
#define MAX_FOLLOWED_CALLBACKS 32

/* In words after the header of a functools.partial. */
#define PARTIAL_FUNCTION 0
#define PARTIAL_ARGUMENTS 1

/* Follows the row of a closure: its variable, and then any attribute. */
static uint64_t relayed_by_closure(struct object_reader *reader, const struct object *function)
{
	for (const struct framework_row *row = relay_rows; row->function; row++) {
		if (!function_is_named(reader, function, row->function))
			continue;

		const char *dot = strchrnul(row->variable, '.');
		AUTO_FREE char *name = strndup(row->variable, (size_t)(dot - row->variable));
		uint64_t value = name ? closure_variable(reader, function, name) : 0;
		return *dot ? dict_attribute(reader, value, dot + 1) : value;
	}
	return 0;
}

/* Up to 3.11, wait_for() has one. */
static uint64_t relayed_by_partial(struct object_reader *reader, const struct object *partial)
{
	AUTO_ADDRESSES object_addresses arguments = { 0 };
	uint64_t members[2];
	struct object function;

	if (!object_copy(reader, partial, reader->layout.header, members, sizeof(members)) ||
	    !object_load(reader, members[PARTIAL_FUNCTION], &function) ||
	    !function_is_named(reader, &function, "_release_waiter") ||
	    !object_items_at(reader, members[PARTIAL_ARGUMENTS], 1, &arguments))
		return 0;
	return arguments.count ? arguments.items[0] : 0;
}

/* The future that a callback completes, or 0. */
static uint64_t relayed_by(struct object_reader *reader, uint64_t address)
{
	struct object callback;
	struct object owner;

	if (callback_load_owner(reader, address, &owner))
		return object_inherits(reader, &owner, "TaskGroup")
			       ? dict_attribute(reader, owner.address, GROUP_FUTURE)
			       : 0;
	if (!object_load(reader, address, &callback))
		return 0;
	return equals(callback.type->name, "functools.partial")
		       ? relayed_by_partial(reader, &callback)
		       : relayed_by_closure(reader, &callback);
}

static struct task_parent waiter_of(struct object_reader *reader, uint64_t future, int depth,
				    size_t *callbacks_left)
{
	AUTO_ADDRESSES object_addresses callbacks = { 0 };
	struct task_parent parent = { 0 };
	struct object object;

	if (depth < MAX_NESTING && object_load(reader, future, &object))
		future_read_callbacks(reader, &object, &callbacks);
	for (size_t i = 0; i < callbacks.count && !parent.is_shared; i++) {
		uint64_t callback = callbacks.items[i];
		struct task_parent next;

		if (!*callbacks_left) {
			parent.is_shared = true;
			break;
		}
		--*callbacks_left;
		if (callback_load_owner(reader, callback, &object) &&
		    task_kind_of(reader, &object) != TASK_NONE)
			next = (struct task_parent){ object.address, .awaited = future };
		else
			next = waiter_of(reader, relayed_by(reader, callback), depth + 1,
					 callbacks_left);
		parent = parent.task ? parent : next;
		parent.is_shared |= next.is_shared || (next.task && next.task != parent.task);
	}
	return parent;
}

struct task_parent task_parent_of(struct object_reader *reader, uint64_t task)
{
	size_t callbacks_left = MAX_FOLLOWED_CALLBACKS;

	return waiter_of(reader, task, 0, &callbacks_left);
}
