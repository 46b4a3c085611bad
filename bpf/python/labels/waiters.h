#pragma once

/* This part of the search for labels goes from a future to whoever waits for it.
 *
 * A child task or a pool job has no frame of its request. But its future has a callback, which
 * either wakes a task or completes another future, as that of gather() does. The task that is found
 * in this way is waiting for this very work, so the labels in its frames are the work's. A context
 * of contextvars would not serve: all requests that set no variable share the same contents. */

#include "bpf/python/labels/steps.h"
#include "bpf/python/labels/variables.h"

#define PY_MAX_CALLBACKS 4
#define PY_MAX_AWAITS 128

/* In words after the header. A future has its first callback, and a list of (callback, context). */
#define PY_FUTURE_FIRST_CALLBACK 1
#define PY_FUTURE_MORE_CALLBACKS 3
#define PY_FRAME_STACK_BASE 6 /* in 3.10 */
#define PY_BOUND_ARGUMENTS 1  /* a method's instance, or a partial's tuple */

/* A task has in a row what it awaits, its coroutine and its name. */
#define PY_TASK_AWAITED_BEFORE_NAME 16
#define PY_TASK_COROUTINE_BEFORE_NAME 8

PY_INLINE __u64 py_body_word(const struct py_walk *walk, __u64 object, __u64 index)
{
	return object + walk->interpreter.places.header + index * sizeof(__u64);
}

PY_FUNCTION int py_is_future(py_handle handle, __u64 object)
{
	PY_ENTER_SEARCH();

	const struct py_asyncio *asyncio = &walk->interpreter.asyncio;

	return py_inherits(walk, object,
			   py_read_word(walk, asyncio->task_type + asyncio->type_base));
}

/* Sets `callee` to the Python function behind a callback, with the arguments that are bound. */
PY_FUNCTION int py_unwrap_callback(py_handle handle, __u64 callback)
{
	PY_ENTER_SEARCH();

	__u64 bound = py_body_word(walk, callback, PY_BOUND_ARGUMENTS);

	search->callee = py_read_word(walk, py_body_word(walk, callback, 0));
	if (py_is_of_kind(PY_HANDLE(walk), callback, PY_KIND_METHOD)) {
		search->arguments = bound;
		search->argument_count = 1;
	} else if (py_is_of_kind(PY_HANDLE(walk), callback, PY_KIND_PARTIAL)) {
		__u64 tuple = py_read_word(walk, bound);

		search->arguments = tuple + walk->interpreter.places.tuple_items;
		search->argument_count = py_length(walk, tuple);
	} else {
		search->callee = callback;
		search->argument_count = 0;
	}
	return py_is_of_kind(PY_HANDLE(walk), search->callee, PY_KIND_FUNCTION);
}

/* Sets `object` to what the variable that was found last will be in a call of `callee`. A
 * function's free variables are its last. */
PY_FUNCTION int py_take_bound_variable(py_handle handle)
{
	PY_ENTER_SEARCH();

	const struct py_places *places = &walk->interpreter.places;
	__u64 slot = search->slot;

	search->is_tagged = false;
	if (slot < search->argument_count)
		return py_follow(PY_HANDLE(walk), search->arguments + slot * sizeof(__u64));

	__u64 closure = py_read_word(walk, search->callee + places->function_closure);
	__u64 first_free = py_count_variables(walk, search, places->code_local_names);

	if (places->code_cell_names)
		first_free += py_count_variables(walk, search, places->code_cell_names);
	else
		first_free -= py_length(walk, closure);
	return slot >= first_free && py_take_item(PY_HANDLE(walk), closure, slot - first_free) &&
	       py_follow(PY_HANDLE(walk), search->object + places->header);
}

/* The number of the rule for links that has the function, or else of another kind of rule. Those
 * for links come first. */
PY_FUNCTION int py_find_link_rule(py_handle handle)
{
	PY_ENTER_SEARCH();

	const struct py_rule *rules = py_plan_of(walk)->rules;
	int number = 0;

	PY_ROLLED
	while (number < PY_MAX_RULES - 1 && rules[number].label == PY_LINK &&
	       !py_is_function_of(walk, search, &rules[number]))
		number++;
	return number;
}

/* Sets `object` to the task that a callback wakes, if that is waiting for `link`. */
PY_FUNCTION int py_take_woken_task(py_handle handle, __u64 callback)
{
	PY_ENTER_SEARCH();

	const struct py_asyncio *asyncio = &walk->interpreter.asyncio;
	bool is_method = py_is_of_kind(PY_HANDLE(walk), callback, PY_KIND_NATIVE_METHOD);

	if (!is_method && !py_is_of_kind(PY_HANDLE(walk), callback, PY_KIND_WAKER))
		return false;

	__u64 task = py_read_word(walk,
				  py_body_word(walk, callback, is_method ? PY_BOUND_ARGUMENTS : 0));
	__u64 awaited =
		py_member(walk, search, task + asyncio->task_name - PY_TASK_AWAITED_BEFORE_NAME);

	search->object = task;
	return awaited == search->link && py_inherits(walk, task, asyncio->task_type);
}

/* Sets `object` to the task that a callback of `link` wakes, or to the future that it completes. */
PY_INLINE bool py_resolve_callback(struct py_walk *walk, struct py_search *search, __u64 callback)
{
	const struct py_label_plan *plan = py_plan_of(walk);

	if (py_take_woken_task(PY_HANDLE(walk), callback))
		return true;
	if (!py_unwrap_callback(PY_HANDLE(walk), callback) ||
	    !py_load_function(walk, search->callee + walk->interpreter.places.function_code) ||
	    !py_name_function(PY_HANDLE(walk)))
		return false;

	const struct py_rule *rule = PY_AT(plan->rules, py_find_link_rule(PY_HANDLE(walk)));
	return rule->label == PY_LINK &&
	       py_find_variable(PY_HANDLE(walk), rule->parts[0][0].operand) &&
	       py_take_bound_variable(PY_HANDLE(walk)) && py_take_steps(walk, rule->parts[0]) &&
	       py_is_future(PY_HANDLE(walk), search->object);
}

/* Sets `object` to a callback of `link`. */
PY_FUNCTION int py_take_callback(py_handle handle, __u32 index)
{
	PY_ENTER_SEARCH();

	if (!py_is_future(PY_HANDLE(walk), search->link)) {
		search->object = search->link;
		return index == 0;
	}
	if (index == 0)
		return py_follow(PY_HANDLE(walk),
				 py_body_word(walk, search->link, PY_FUTURE_FIRST_CALLBACK));
	return py_follow(PY_HANDLE(walk),
			 py_body_word(walk, search->link, PY_FUTURE_MORE_CALLBACKS)) &&
	       py_take_item(PY_HANDLE(walk), search->object, index - 1) &&
	       py_take_item(PY_HANDLE(walk), search->object, 0);
}

/* Sets `waiter` to what one callback of `link` leads to, or to 0 if another led elsewhere. False if
 * there is no need to go on. */
PY_FUNCTION int py_heed_callback(py_handle handle, __u32 index)
{
	PY_ENTER_SEARCH();

	/* The first place is empty once its callback has been removed. */
	if (!py_take_callback(PY_HANDLE(walk), index))
		return index == 0;
	if (index < PY_MAX_CALLBACKS && !py_resolve_callback(walk, search, search->object))
		return true;

	bool is_alone =
		index < PY_MAX_CALLBACKS && (!search->waiter || search->waiter == search->object);
	search->waiter = is_alone ? search->object : 0;
	return is_alone;
}

/* The address of what a suspended frame awaits, which is on top of its stack. A frame counts the
 * slots in use, except up to 3.9 and from 3.14, where it points past them. 3.15 keeps a word for
 * its own use there. */
PY_INLINE __u64 py_awaited_slot(struct py_walk *walk, __u64 frame)
{
	const struct py_places *places = &walk->interpreter.places;
	__u64 top = py_read_word(walk, frame + places->frame_stack_top);

	if (places->minor == 10)
		top = py_read_word(walk, py_body_word(walk, frame, PY_FRAME_STACK_BASE)) +
		      (__u32)top * sizeof(__u64);
	else if (places->minor > 10 && places->minor < 14)
		top = frame + places->frame_locals + (__u32)top * sizeof(__u64);
	return top - (places->minor < 15 ? 1 : 2) * sizeof(__u64);
}

/* If `object` is a suspended coroutine, adds its frame and goes on to what it awaits. */
PY_FUNCTION int py_add_awaiting_frame(py_handle handle)
{
	PY_ENTER_SEARCH();

	__u64 coroutine = search->object;
	__u64 frame = coroutine + walk->interpreter.places.generator_frame;

	if (!py_is_of_kind(PY_HANDLE(walk), coroutine, PY_KIND_COROUTINE))
		return false;
	if (!walk->interpreter.places.generator_frame)
		frame = py_read_word(walk, py_body_word(walk, coroutine, 0));
	*PY_AT(search->frames, --search->first_frame) = frame;
	search->object = py_read_word(walk, py_awaited_slot(walk, frame)) & ~PY_TAG_BITS;
	return true;
}

/* Sets `object` to the coroutine of a future that is a task. */
PY_FUNCTION int py_take_coroutine(py_handle handle, __u64 task)
{
	PY_ENTER_SEARCH();

	const struct py_asyncio *asyncio = &walk->interpreter.asyncio;

	if (!py_inherits(walk, task, asyncio->task_type))
		return 0;
	search->object =
		py_read_word(walk, task + asyncio->task_name - PY_TASK_COROUTINE_BEFORE_NAME);
	return true;
}

/* Moves `link` on to the one task or future that waits for it, and lists the frames of a task.
 * False if there is none, or more than one. */
PY_FUNCTION int py_find_waiter(py_handle handle)
{
	PY_ENTER_SEARCH();

	search->waiter = 0;
	PY_ROLLED
	for (__u32 index = 0;
	     index <= PY_MAX_CALLBACKS && py_heed_callback(PY_HANDLE(walk), index);)
		index++;

	__u64 waiter = search->waiter;
	search->link = waiter;
	search->has_code_ids = false;
	search->first_frame = search->frame_end = PY_MAX_AWAITS;
	if (waiter && py_take_coroutine(PY_HANDLE(walk), waiter)) {
		PY_ROLLED
		for (__u32 depth = 0;
		     depth < PY_MAX_AWAITS && py_add_awaiting_frame(PY_HANDLE(walk));)
			depth++;
	}
	return waiter != 0;
}
