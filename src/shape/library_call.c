#include "shape/library_call.h"

#include <stdio.h>

#include "base/marker.h"
#include "native/module.h"
#include "stack/plumbing.h"

static size_t next_own(const struct ranked_stack *stack, size_t index)
{
	while (index < stack->frames.count && !ranked_stack_is_own(stack, index))
		index++;
	return index;
}

static bool is_import_machinery(const struct frame *frame)
{
	const char *rest = frame->kind == FRAME_PYTHON && !path_in_packages(frame->file)
				   ? path_in_standard_library(frame->file)
				   : NULL;

	return rest && !equals(frame->name, "<module>") &&
	       (starts_with(rest, "importlib._bootstrap") ||
		starts_with(rest, "importlib/_bootstrap") || starts_with(rest, "zipimport") ||
		equals(rest, "importlib/__init__.py"));
}

static bool is_being_imported(const struct frame *frame)
{
	if (frame_is_managed(frame))
		return equals(frame->name, "<module>") && !equals(frame->file, "<string>");
	return frame->module && starts_with(frame->name, "PyInit_") && !is_in_interpreter(frame);
}

struct library_call import_at(const struct ranked_stack *stack, size_t first)
{
	struct library_call call = { CALL_IMPORT, first, first, "[import]" };

	if (!is_import_machinery(ranked_frame_at(stack, first)))
		return (struct library_call){ CALL_NONE };
	for (; call.end < stack->frames.count; call.end++) {
		const struct frame *frame = ranked_frame_at(stack, call.end);
		bool is_module = is_being_imported(frame);

		if (is_module)
			snprintf(call.name, sizeof(call.name), "import %s",
				 module_of(frame,
					   stack->frames.items[stack->first_managed].frame->file)
					 .text);
		if (is_module || ranked_stack_is_own(stack, call.end))
			break;
	}
	return call;
}

struct library_call unnamed_run_at(const struct ranked_stack *stack, size_t first, size_t limit)
{
	struct library_call call = { CALL_UNNAMED, first, first, "" };
	const struct library_name library = library_of(ranked_frame_at(stack, first));

	while (call.end < limit && ranked_frame_at(stack, call.end)->is_unnamed &&
	       equals(library_of(ranked_frame_at(stack, call.end)).text, library.text))
		call.end++;
	if (call.end == first)
		return (struct library_call){ CALL_NONE };
	snprintf(call.name, sizeof(call.name), "[%s, %zu frames]", library.text, call.end - first);
	return call;
}

const char *kernel_entry(const struct frame *frame)
{
	static const char *const prefixes[] = { "__x64_sys_", "__arm64_sys_", "__se_sys_",
						"__do_sys_" };

	if (frame->kind != FRAME_KERNEL)
		return NULL;

	const char *prefix = find_prefix(frame->name, prefixes, ARRAY_SIZE(prefixes));
	if (prefix)
		return frame->name + strlen(prefix);
	return ends_with(frame->name, "exc_page_fault") || equals(frame->name, "do_mem_abort")
		       ? "page fault"
		       : NULL;
}

static struct library_call call_of_frame(size_t index)
{
	return (struct library_call){ CALL_FRAME, index, index + 1, "" };
}

/* A decorator's wrapper, and code without a file, stand before the function that was meant. */
static size_t pass_wrappers(const struct ranked_stack *stack, size_t index, size_t end)
{
	for (size_t next = index + 1; next < end; next++) {
		const struct frame *wrapper = ranked_frame_at(stack, index);
		const struct frame *wrapped = ranked_frame_at(stack, next);

		if (!strstr(wrapper->name, ".<locals>.") || is_import_machinery(wrapped))
			break;
		if (!frame_is_managed(wrapped) && is_in_interpreter(wrapped))
			continue;
		if (!frame_is_managed(wrapped) ||
		    !equals(library_of(wrapper).text, library_of(wrapped).text))
			break;
		index = next;
	}
	return index;
}

/* The call, if the interpreter passes straight on to managed code. */
static struct library_call find_managed(const struct ranked_stack *stack, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (is_import_machinery(frame))
			return import_at(stack, i);
		if (frame_is_managed(frame))
			return call_of_frame(pass_wrappers(stack, i, end));
		if (!is_in_interpreter(frame))
			break;
	}
	return (struct library_call){ CALL_NONE };
}

static bool is_plumbing(const struct frame *frame)
{
	return frame->is_in_evaluator || frame->has_plumbing_name || plumbing_has_name(frame) ||
	       plumbing_starts_threads(frame->name) || ends_with(frame->name, "@plt") ||
	       starts_with(frame->name, "__Pyx_");
}

/* The interpreter waits for the GIL and gets memory through the C library too. */
static bool serves_interpreter(const char *function)
{
	static const char *const prefixes[] = {
		"pthread_cond_", "pthread_mutex_", "malloc", "calloc",  "realloc", "free",
		"mmap",          "munmap",         "mremap", "madvise", "brk",     "sbrk"
	};

	return find_prefix(function + strspn(function, "_"), prefixes, ARRAY_SIZE(prefixes));
}

/* One unnamed frame before a named one of its module only passes the call on, as Cython's do. */
static bool is_trampoline(const struct ranked_stack *stack, size_t index, size_t end)
{
	const struct frame *frame = ranked_frame_at(stack, index);

	return frame->is_unnamed && frame->module && index + 1 < end &&
	       ranked_frame_at(stack, index + 1)->module == frame->module &&
	       !ranked_frame_at(stack, index + 1)->is_unnamed;
}

static bool is_generated(const struct frame *frame)
{
	return frame->module && equals(frame->module->path, GENERATED_PATH);
}

/* Whatever Java code calls has a Java frame, a native method too. So the stubs and the JVM below a
 * line work for that line, as when they allocate or find a virtual method. */
static struct library_call find_called_by_java(const struct ranked_stack *stack, size_t first,
					       size_t end)
{
	for (size_t i = first; i < end && ranked_frame_at(stack, i)->kind != FRAME_KERNEL; i++) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (!is_generated(frame) && !is_in_interpreter(frame) && !is_c_library(frame) &&
		    !is_forwarder(frame))
			return frame->is_unnamed ? unnamed_run_at(stack, i, end) : call_of_frame(i);
	}
	return (struct library_call){ CALL_NONE };
}

/* A JIT compiler's dispatcher, and numba's wrapper, say less than the function that was compiled.
 */
static struct library_call find_generated(const struct ranked_stack *stack, size_t first,
					  size_t end)
{
	for (size_t i = first; i < end && !frame_is_managed(ranked_frame_at(stack, i)); i++) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (frame_is_marker(frame, MARKER_POOL_THREAD))
			break;
		if (is_generated(frame) && !frame->is_unnamed &&
		    !starts_with(frame->name, "cpython::") && !is_plumbing(frame))
			return call_of_frame(i);
	}
	return (struct library_call){ CALL_NONE };
}

static bool makes_system_call(const struct ranked_stack *stack, size_t index, size_t end)
{
	for (; index < end; index++) {
		const char *entry = kernel_entry(ranked_frame_at(stack, index));

		if (entry)
			return !strchr(entry, ' ');
	}
	return false;
}

/* The interpreter's arithmetic, its allocations and what they need of the C library are the line's
 * own work. So are its unnamed functions, since nearly all that a program can call have names. */
static struct library_call find_native(const struct ranked_stack *stack, size_t first, size_t end)
{
	bool is_operating = false;
	bool is_in_plumbing = false;

	for (size_t i = first; i < end && ranked_frame_at(stack, i)->kind != FRAME_KERNEL; i++) {
		const struct frame *frame = ranked_frame_at(stack, i);

		is_in_plumbing = frame->is_inlined && (is_in_plumbing || !i);
		if (frame->kind == FRAME_NATIVE && (is_in_plumbing |= is_plumbing(frame)))
			continue;
		if (is_in_interpreter(frame)) {
			is_operating |= !frame->is_unnamed && plumbing_is_operation(frame->name);
			if (is_operating || frame->is_unnamed)
				continue;
		} else if (is_c_library(frame) && (stack->has_managed || frame->is_unnamed)) {
			/* Alone, it is the call of a stack that has been through the view. */
			bool is_alone = i == first && i + 1 == end;

			is_operating |= stack->has_managed && serves_interpreter(frame->name);
			if (frame->is_unnamed || is_operating ||
			    !(is_alone || makes_system_call(stack, i, end)))
				continue;
		} else if (is_trampoline(stack, i, end)) {
			continue;
		}
		return frame->is_unnamed ? unnamed_run_at(stack, i, end) : call_of_frame(i);
	}
	return (struct library_call){ CALL_NONE };
}

struct library_call library_call_from(const struct ranked_stack *stack, size_t first)
{
	size_t end = next_own(stack, first);

	if (first && ranked_frame_at(stack, first - 1)->kind == FRAME_JAVA)
		return find_called_by_java(stack, first, end);

	struct library_call call = find_managed(stack, first, end);
	call = call.kind ? call : find_generated(stack, first, end);
	return call.kind ? call : find_native(stack, first, end);
}
