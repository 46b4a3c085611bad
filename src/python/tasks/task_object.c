#include "python/tasks/task_object.h"

#include "python/objects/dict.h"
#include "python/objects/object_text.h"

#define MAX_CALLBACKS 64
#define MAX_LOOPS 32768

/* In a future, in words after the header: its first callback, and a list of (callback, context). */
#define FUTURE_FIRST_CALLBACK 1
#define FUTURE_MORE_CALLBACKS 3
#define METHOD_SELF 1

static uint64_t member(struct object_reader *reader, const struct object *object, size_t index)
{
	return object_word(reader, object, reader->layout.header + index * sizeof(uint64_t));
}

enum task_kind task_kind_of(struct object_reader *reader, const struct object *object)
{
	AUTO_ITEMS dict_items attributes = { 0 };

	if (object_inherits(reader, object, "_asyncio.Task"))
		return TASK_IN_C;
	return object->type->kind == OBJECT_OTHER &&
			       dict_read_attributes(reader, object->address, &attributes) &&
			       dict_find(reader, &attributes, "_coro") &&
			       dict_find(reader, &attributes, "_fut_waiter")
		       ? TASK_IN_PYTHON
		       : TASK_NONE;
}

static uint64_t unless_none(struct object_reader *reader, uint64_t address)
{
	struct object object;

	return object_load_as(reader, address, OBJECT_NONE, &object) ? 0 : address;
}

struct task_members task_members_of(struct object_reader *reader,
				    const struct python_asyncio *asyncio, uint64_t task,
				    enum task_kind kind)
{
	AUTO_ITEMS dict_items attributes = { 0 };
	uint64_t words[2];

	/* In C the coroutine follows what it awaits. */
	if (kind == TASK_IN_C &&
	    reader_copy(reader, task + asyncio->task_awaited, words, sizeof(words)))
		return (struct task_members){ .coroutine = words[1], .awaited = words[0] };
	if (kind == TASK_IN_C || !dict_read_attributes(reader, task, &attributes))
		return (struct task_members){ 0 };
	return (struct task_members){
		.coroutine = unless_none(reader, dict_find(reader, &attributes, "_coro")),
		.awaited = unless_none(reader, dict_find(reader, &attributes, "_fut_waiter")),
	};
}

char *task_name_of(struct object_reader *reader, const struct python_asyncio *asyncio,
		   uint64_t task, enum task_kind kind)
{
	return asyncio_task_name(reader, kind == TASK_IN_C
						 ? reader_word(reader, task + asyncio->task_name)
						 : dict_attribute(reader, task, "_name"));
}

/* Up to 3.10 its place differs between patch releases, but three ints and the dict follow it. */
static uint64_t state_offset(struct object_reader *reader, uint64_t task)
{
	struct object object;

	if (reader->layout.future_state || !object_load(reader, task, &object))
		return reader->layout.future_state;
	return (uint64_t)object.type->dict_offset - 2 * sizeof(uint64_t);
}

static bool task_is_done(struct object_reader *reader, uint64_t task, enum task_kind kind)
{
	if (kind == TASK_IN_C)
		return (uint32_t)reader_word(reader, task + state_offset(reader, task));

	/* Until a future is done, it can have the state of its class. */
	uint64_t state = dict_attribute(reader, task, "_state");
	return state && !object_is_name(reader, state, "PENDING");
}

/* Whether it is the current task of a loop. */
static bool task_is_running(struct object_reader *reader, const struct python_asyncio *asyncio,
			    uint64_t task)
{
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	AUTO_ITEMS dict_items current = { 0 };

	dict_read(reader, asyncio->current_tasks, MAX_LOOPS, &current);
	vector_for_each(item, &current) {
		if (item->value == task)
			return true;
	}
	if (!asyncio->running.thread_task)
		return false;

	uint64_t thread = reader_word(reader, asyncio->interpreter + layout->interpreter_threads);
	for (int i = 0; thread && i < MAX_LOOPS; i++) {
		if (reader_word(reader, thread + asyncio->running.thread_task) == task)
			return true;
		thread = reader_word(reader, thread + layout->thread_next);
	}
	return false;
}

enum await_state task_await_state(struct object_reader *reader,
				  const struct python_asyncio *asyncio, uint64_t task,
				  enum task_kind kind, struct task_members members,
				  enum await_state of_coroutine)
{
	if (of_coroutine != AWAIT_OPAQUE || members.awaited)
		return of_coroutine;
	if (task_is_running(reader, asyncio, task))
		return AWAIT_RUNNING;
	return task_is_done(reader, task, kind) ? AWAIT_FINISHED : AWAIT_OPAQUE;
}

void future_read_callbacks(struct object_reader *reader, const struct object *future,
			   object_addresses *callbacks)
{
	AUTO_ADDRESSES object_addresses pairs = { 0 };
	bool is_in_c = object_inherits(reader, future, "_asyncio.Future");

	if (is_in_c && !vector_push(callbacks, member(reader, future, FUTURE_FIRST_CALLBACK)))
		return;
	object_items_at(reader,
			is_in_c ? member(reader, future, FUTURE_MORE_CALLBACKS)
				: dict_attribute(reader, future->address, "_callbacks"),
			MAX_CALLBACKS, &pairs);
	vector_for_each(pair, &pairs)
		object_items_at(reader, *pair, 1, callbacks);
}

bool callback_load_owner(struct object_reader *reader, uint64_t callback, struct object *owner)
{
	struct object method;

	if (!object_load(reader, callback, &method))
		return false;
	/* Up to 3.9 a task in C is woken by an object of its own type. */
	if (object_is_builtin(&method, "TaskWakeupMethWrapper"))
		return object_load(reader, member(reader, &method, 0), owner);
	return (object_is_builtin(&method, "method") ||
		object_is_builtin(&method, "builtin_function_or_method")) &&
	       object_load(reader, member(reader, &method, METHOD_SELF), owner);
}

bool future_wakes_only(struct object_reader *reader, uint64_t future, uint64_t task)
{
	AUTO_ADDRESSES object_addresses callbacks = { 0 };
	struct object object;
	bool wakes_it = false;

	if (object_load(reader, future, &object))
		future_read_callbacks(reader, &object, &callbacks);
	vector_for_each(callback, &callbacks) {
		if (!callback_load_owner(reader, *callback, &object))
			continue;
		if (object.address != task && task_kind_of(reader, &object) != TASK_NONE)
			return false;
		wakes_it |= object.address == task;
	}
	return wakes_it && callbacks.count < MAX_CALLBACKS;
}
