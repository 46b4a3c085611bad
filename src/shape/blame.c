#include "shape/blame.h"

#include <stdio.h>

#include "base/marker.h"
#include "shape/library_call.h"
#include "shape/own_view.h"
#include "stack/plumbing.h"

#define MAX_NAME_BYTES 120

/* Time under these markers is no library's work. */
static bool is_upkeep(const struct frame *frame)
{
	return frame_is_marker(frame, MARKER_GC) || frame_is_marker(frame, MARKER_SPINNING);
}

size_t blame_wait_depth(const struct ranked_stack *stack)
{
	size_t count = stack->frames.count;
	size_t user = 0;
	size_t entry;

	while (user < count && ranked_frame_at(stack, user)->kind != FRAME_KERNEL)
		user++;
	for (entry = user; entry < count && !kernel_entry(ranked_frame_at(stack, entry));)
		entry++;
	/* A kernel thread has nothing else, and an interrupt is not of the thread's doing. */
	if (!user || (user < count && entry == count))
		return user ?: count;

	size_t depth = MIN(entry + 1, count);
	if (entry < count && strchr(kernel_entry(ranked_frame_at(stack, entry)), ' '))
		return depth;
	for (size_t i = user; i-- && is_c_library(ranked_frame_at(stack, i));) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (!frame->is_unnamed && frame->name[0] != '_' &&
		    !equals(frame->name, "syscall") && !plumbing_starts_threads(frame->name))
			depth = i + 1;
	}
	return depth;
}

static size_t find_line(const struct ranked_stack *stack)
{
	/* In the C library and the kernel, the function that was called says more than its helpers.
	 */
	size_t line = stack->best <= RANK_C_LIBRARY ? blame_wait_depth(stack) : stack->frames.count;

	while (line > 1 && stack->frames.items[line - 1].rank != stack->best)
		line--;
	return line - 1;
}

static const char *name_call(const struct ranked_stack *stack, const struct library_call *call,
			     struct pool *names)
{
	char text[MAX_CALL_TEXT];

	if (!call->kind)
		return "";
	if (call->kind == CALL_IMPORT)
		return pool_string(names, call->name);

	const struct frame *frame = ranked_frame_at(stack, call->first);
	const struct library_name library = own_view_library(frame);
	/* Runs of any length are one call. */
	if (call->kind == CALL_UNNAMED || own_view_is_unnamed_run(frame))
		snprintf(text, sizeof(text), "[%s]", library.text);
	else if (frame_is_managed(frame) && !strchr(frame->name, '.'))
		snprintf(text, sizeof(text), "%.*s (%s)", MAX_NAME_BYTES, frame->name,
			 library.text);
	else
		return is_upkeep(frame) ? "" : frame->name;
	return pool_string(names, text);
}

static const char *find_work(const struct ranked_stack *stack, size_t line)
{
	for (size_t i = ranked_stack_has_own(stack) ? line : 0; i < stack->frames.count; i++) {
		const struct frame *frame = ranked_frame_at(stack, i);
		const char *work = is_upkeep(frame) ? frame->name : kernel_entry(frame);

		if (work)
			return work;
	}
	return "";
}

bool blame_stack(const struct ranked_stack *stack, struct pool *names, struct blame *blame)
{
	size_t line = find_line(stack);
	bool is_own = ranked_stack_has_own(stack);
	const struct library_call call =
		is_own ? library_call_from(stack, line + 1) : (struct library_call){ CALL_NONE };
	const struct library_name library = working_library(stack, is_own ? line + 1 : 0);

	*blame = (struct blame){
		.line = line,
		.is_own = is_own,
		.call = name_call(stack, &call, names),
		.work = find_work(stack, line),
		.library = *library.text ? pool_string(names, library.text) : LIBRARY_OWN_CODE,
	};
	if (equals(blame->work, marker_frame(MARKER_GC)->name) ||
	    equals(blame->work, marker_frame(MARKER_SPINNING)->name))
		blame->library = blame->work;
	/* Managed code makes no system call by itself. */
	else if (!*library.text && frame_is_managed(ranked_frame_at(stack, line)) && *blame->work &&
		 !strchr(blame->work, ' '))
		blame->library = library_of_runtime(ranked_frame_at(stack, line)->kind);
	return blame->call && blame->library;
}

void blame_only_sources(const struct ranked_stack *stack, struct pool *names, struct blame *blame)
{
	if (stack->best != RANK_EXECUTABLE)
		return;
	blame->is_own = false;
	blame->library = pool_string(names, library_of(ranked_frame_at(stack, blame->line)).text);
}

/* A wrapper often has the name of what it calls. */
static void append(char text[MAX_CALL_TEXT], const char *name, const char **last)
{
	size_t length = strlen(text);

	if (!name || !*name || equals(name, *last))
		return;
	snprintf(text + length, MAX_CALL_TEXT - length, "%s%.*s", length ? " < " : "",
		 MAX_NAME_BYTES, name);
	*last = name;
}

/* Whether the call is the function of this name, with or without its library. */
static bool is_call_of(const char *call, const char *name)
{
	return name && starts_with(call, name) && strchr(" ", call[strlen(name)]);
}

void blame_spell_chain(const struct ranked_stack *stack, const struct blame *blame, bool is_waiting,
		       char text[MAX_CALL_TEXT])
{
	const char *entry = NULL;
	const char *wrapper = NULL;
	const char *native = NULL;
	const char *managed = NULL;
	const char *last = "";

	*text = '\0';
	/* Work is spread over many functions, each of which would be too small to show. */
	if (!is_waiting && blame->is_own && stack->has_managed) {
		append(text, blame->work, &last);
		append(text, blame->call, &last);
		return;
	}
	for (size_t i = stack->frames.count; --i > blame->line && !managed;) {
		const struct frame *frame = ranked_frame_at(stack, i);
		enum rank rank = stack->frames.items[i].rank;

		entry = kernel_entry(frame) ?: entry;
		if (frame_is_managed(frame))
			managed = frame->name;
		else if (rank == RANK_C_LIBRARY)
			wrapper = native ? wrapper : frame->name;
		else if (rank != RANK_NAMELESS && !native)
			native = frame->name;
	}
	append(text, entry ?: is_waiting ? wrapper : NULL, &last);
	append(text, native, &last);
	/* The frames of an import say nothing that its name does not. */
	append(text, starts_with(blame->call, "import ") ? NULL : managed, &last);
	if (stack->has_managed && !is_call_of(blame->call, managed) &&
	    !is_call_of(blame->call, wrapper))
		append(text, blame->call, &last);
}
