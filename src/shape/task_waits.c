#include "shape/task_waits.h"

#include "base/marker.h"

bool stack_waits_for_tasks(const struct ranked_stack *stack)
{
	const struct frame *last = ranked_frame_at(stack, stack->frames.count - 1);

	return last->kind == FRAME_MARKER && marker_of(last) == MARKER_OTHER_TASKS;
}

static bool is_named(const struct frame *frame, const char *function)
{
	const char *dot = strrchr(frame->name, '.');

	return equals(dot ? dot + 1 : frame->name, function);
}

/* A client library that waits for its socket ends in an event too, so it must not be between. */
bool line_waits_idly(const struct ranked_stack *stack, size_t line)
{
	bool is_idle = false;

	for (size_t i = line + 1; i < stack->frames.count; i++) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (frame->kind != FRAME_PYTHON || is_named(frame, "__await__"))
			continue;
		if (is_named(frame, "sleep"))
			return true;
		if (!strstr(frame->file, "asyncio/") && !strstr(frame->file, "gevent/"))
			return false;
		is_idle = is_named(frame, "get") || is_named(frame, "wait") ||
			  is_named(frame, "serve_forever");
	}
	return is_idle;
}

/* uvloop and libev have no Python frames, so there the innermost is the one that started the loop.
 */
bool stack_is_in_event_loop(const struct ranked_stack *stack)
{
	static const char *const files[] = {
		"asyncio/base_events.py", "asyncio/runners.py",  "uvloop/__init__.py",
		"gevent/hub.py",          "gevent/_ffi/loop.py", "gevent/libuv/loop.py",
		"eventlet/hubs/",
	};

	for (size_t i = stack->frames.count; i--;) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (frame->module && strstr(frame->module->path, "/uvloop/"))
			return true;
		if (frame->kind != FRAME_PYTHON || ends_with(frame->file, "selectors.py"))
			continue;
		for (size_t k = 0; k < ARRAY_SIZE(files); k++) {
			if (strstr(frame->file, files[k]))
				return true;
		}
		return false;
	}
	return false;
}
