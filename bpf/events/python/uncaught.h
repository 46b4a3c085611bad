#pragma once

/* Finds the exceptions that nothing caught. Each is seen before any hook of the program gets it. A
 * probe's cookie is an enum uncaught_sign. */

#include "bpf/events/python/raises.h"

#define FUTURE_EXCEPTION WORD(4) /* after the loop and its callbacks */

/* threading and multiprocessing catch everything in one function each. What is raised in that very
 * frame is their own business. */
__noinline int judge_arrival(__u64 space, __u64 frame_object)
{
	__u64 name = code_span(space, frame_object, PY_PART_NAME);
	bool is_thread = SPAN_IS(name, "_bootstrap_inner");

	if (!is_thread && !SPAN_IS(name, "_bootstrap"))
		return ENDS_NOTHING;

	__u64 file = code_span(space, frame_object, PY_PART_FILE);
	if (is_thread)
		return SPAN_ENDS_WITH(file, "threading.py") ? ENDS_THREAD : ENDS_NOTHING;
	return SPAN_ENDS_WITH(file, "multiprocessing/process.py") ? ENDS_PROGRAM : ENDS_NOTHING;
}

/* C code can print an exception and go on, but then Python code has called it. From 3.15 an entry
 * frame is always there. */
__noinline int runs_no_frame(__u64 space, __u64 thread)
{
	const struct py_interpreter *python = python_of(space);

	if (!python)
		return false;

	const struct py_layout *layout = &python->layout;
	__u64 frame = user_word(thread + layout->thread_frame);
	if (layout->cframe_previous)
		frame = user_word(frame + layout->cframe_frame);
	return !frame || (python->places.minor >= 15 && !user_word(frame + layout->frame_previous));
}

static __always_inline bool is_first_thread(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return (__u32)ids == ids >> 32;
}

/* The message is often not resident. Little else is unraisable in a thread that has no frames. */
__noinline int is_about_thread(__u64 message)
{
	if (!c_string_span(message))
		return message && !is_first_thread();
	return BEGINS_WITH(message, "in thread started") ||
	       BEGINS_WITH(message, "Exception ignored in thread started");
}

static __always_inline bool is_exit(__u64 space, __u64 type)
{
	return passes_filter(space, type, settings.events.uncaught_rule - 1);
}

/* Whether an object is a future with an exception, and its type's name ends at `name`. */
__noinline __u64 exception_of_future(__u64 space, __u64 future, __u64 name)
{
	const struct py_interpreter *python = python_of(space);

	if (!python ||
	    name - user_word(type_of(python, future) + python->places.type_name) >= SPAN_BYTES)
		return 0;

	__u64 exception = user_word(future + python->places.header + FUTURE_EXCEPTION);
	return is_exception(python, exception) ? exception : 0;
}

/* A future that is finalised formats a complaint with the name of its type. If the format is not
 * resident, as in a fork, the name gives it away: from 3.11 nothing else leaves its module out. */
__noinline int is_complaint(__u64 space, __u64 format, __u64 name)
{
	const struct py_interpreter *python = python_of(space);

	if (user_word(format))
		return BEGINS_WITH(format, "%s exception was never retrieved");
	return python && python->places.minor >= 11 &&
	       BEGINS_WITH(name - sizeof("_asyncio"), "_asyncio.");
}

/* The future is no argument, but it is needed again, so a register that calls preserve has it. */
__noinline __u64 find_unretrieved(__u64 space, __u64 name)
{
	const __u64 *saved = (const __u64 *)registers_in_stack(current_task());
	__u64 found = 0;

	PY_ROLLED
	for (__u64 i = 0; i < PRESERVED_WORDS; i++) {
		__u64 value;

		bpf_probe_read_kernel(&value, sizeof(value), saved + FIRST_PRESERVED_WORD + i);

		__u64 exception = exception_of_future(space, value, name);
		if (exception && found && exception != found)
			return 0;
		found |= exception;
	}
	return found;
}

/* Gives the slot of an event that is to be finished, or 0. The copier then has the traceback. */
__noinline int admit_uncaught(__u64 space, __u32 sign, __u64 first, __u64 second)
{
	const struct py_interpreter *python = python_of(space);
	__u32 rule = settings.events.uncaught_rule - 1;
	struct pending pending = {};
	__u32 end = ENDS_NOTHING;

	if (!python)
		return sign == SIGN_PRINTED ? note_unread(space, rule) : 0;
	if (sign == SIGN_TRACED)
		end = judge_arrival(space, first);
	else if (sign == SIGN_PRINTED)
		end = is_first_thread() ? ENDS_PROGRAM : ENDS_THREAD;
	else if (sign == SIGN_UNRAISABLE ? is_about_thread(first)
					 : is_complaint(space, first, second))
		end = sign == SIGN_UNRAISABLE ? ENDS_THREAD : ENDS_TASK;
	if (end == ENDS_NOTHING)
		return 0;

	if (sign == SIGN_FORMATTED) {
		pending.value = find_unretrieved(space, second);
	} else {
		__u64 thread = current_thread_state(space);

		if (thread && sign != SIGN_TRACED && !runs_no_frame(space, thread))
			return 0;
		pending = pending_of(python, thread);
	}
	complete_pending(space, python, &pending);
	if (!pending.type)
		return note_unread(space, rule);
	if ((sign == SIGN_TRACED && !pending.traceback) || is_exit(space, pending.type))
		return 0;

	__u32 slot = open_event(space, rule, admit_event(rule));
	struct event_detail *detail = slot ? event_detail_at(slot) : NULL;
	struct object_copier *copier = slot ? copier_at(slot) : NULL;
	if (!detail || !copier)
		return (int)slot;
	detail->exception = (struct exception_detail){ .end = end };
	copier->has_tracebacks = true;
	copier->traceback = pending.traceback;
	copier->linked[0].value = pending.value;
	begin_exceptions(slot);
	note_exception(slot, pending.type, pending.value, RELATION_NONE, 0);
	return (int)slot;
}

SEC("?uprobe")
int on_uncaught(struct pt_regs *context)
{
	struct occasion occasion;

	if (!is_observed(&occasion))
		return 0;

	__u32 sign = probe_cookie(context);
	occasion.slot = admit_uncaught(occasion.member->space, sign, first_argument(context),
				       second_argument(context));
	if (!occasion.slot)
		return 0;

	struct object_copier *copier = copier_at(occasion.slot);
	if (copier) {
		if (sign == SIGN_TRACED)
			note_arrival(occasion.slot, first_argument(context));
		note_origin(occasion.slot, copier->linked[0].value, copier->traceback);
		note_linked(occasion.slot);
		keep_queued(occasion.slot);
	}
	finish_event(context, &occasion, sizeof(struct exception_detail));
	return 0;
}
