#include "format/report/blame.h"

#include <ctype.h>

#include "stack/plumbing.h"

#define MAX_NAME_BYTES 160

/* A stack is blamed on the innermost of its frames that rank highest. */
enum rank {
	RANK_NAMELESS,
	RANK_C_LIBRARY,
	RANK_MARKER,
	RANK_NATIVE,
	RANK_EXECUTABLE,
	RANK_STANDARD_LIBRARY,
	RANK_PACKAGE,
	RANK_OWN_CODE,
};

static bool is_c_library(const struct frame *frame)
{
	static const char *const prefixes[] = { "libc.so", "libc-2.", "libpthread", "ld-musl" };

	for (size_t i = 0; frame->module && i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(base_name(frame->module->path), prefixes[i]))
			return true;
	}
	return false;
}

static bool is_in_versioned(const char *path, const char *directory)
{
	const char *found = strstr(path, directory);

	return found && isdigit((unsigned char)found[strlen(directory)]);
}

/* A package's entry point, such as /usr/bin/gunicorn. */
static bool is_launcher(const struct frame *frame)
{
	const char *name = base_name(frame->file);
	size_t length = strlen("/bin/");

	return equals(frame->name, "<module>") && (size_t)(name - frame->file) >= length &&
	       starts_with(name - length, "/bin/");
}

static enum rank rank_of_python(const struct frame *frame)
{
	if (strstr(frame->file, "/site-packages/") || strstr(frame->file, "/dist-packages/"))
		return RANK_PACKAGE;
	if (starts_with(frame->file, "<frozen ") || is_in_versioned(frame->file, "/lib/python") ||
	    is_in_versioned(frame->file, "/lib64/python") || is_launcher(frame))
		return RANK_STANDARD_LIBRARY;
	return RANK_OWN_CODE;
}

/* An executable that runs a program is not that program. It may be only a launcher, with the
 * runtime in a library, or of a language whose frames stacktap does not read. */
static bool is_interpreter(const struct frame_module *module)
{
	static const char *const others[] = { "java", "lua", "luajit",  "node", "nodejs",
					      "perl", "php", "php-fpm", "pypy", "ruby" };
	const char *name = base_name(module->path);
	size_t length = strcspn(name, "0123456789");

	if ((module->roles | plumbing_roles_by_path(module->path)) & MODULE_RUNTIME)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (strlen(others[i]) == length && starts_with(name, others[i]))
			return !name[length + strspn(name + length, "0123456789.")];
	}
	return false;
}

static enum rank rank_of(const struct frame *frame)
{
	if (frame_is_managed(frame))
		return rank_of_python(frame);
	if (frame->kind == FRAME_MARKER)
		return RANK_MARKER;
	if (frame->kind == FRAME_KERNEL || frame->is_unnamed)
		return RANK_NAMELESS;
	if (is_c_library(frame))
		return RANK_C_LIBRARY;
	return frame->module && frame->module->is_executable && !is_interpreter(frame->module)
		       ? RANK_EXECUTABLE
		       : RANK_NATIVE;
}

/* Text that Python code runs with exec(), such as a line of a .pth file, is its caller's. */
static bool is_text_of_caller(const struct distinct_stacks *distinct,
			      const struct distinct_stack *stack, size_t index)
{
	const struct frame *frame = &distinct->examples.items[stack->frames[index]];

	if (!equals(frame->file, "<string>") || !equals(frame->name, "<module>"))
		return false;
	while (index--) {
		if (frame_is_managed(&distinct->examples.items[stack->frames[index]]))
			return true;
	}
	return false;
}

struct blamed_line blame_line(const struct distinct_stacks *distinct,
			      const struct distinct_stack *stack)
{
	uint32_t line = stack->frames[stack->depth - 1];
	enum rank best = RANK_NAMELESS;

	for (size_t i = stack->depth; i-- && best != RANK_OWN_CODE;) {
		enum rank rank = rank_of(&distinct->examples.items[stack->frames[i]]);

		if (rank > best && !is_text_of_caller(distinct, stack, i)) {
			best = rank;
			line = stack->frames[i];
		}
	}
	return (struct blamed_line){ line, best == RANK_OWN_CODE || best == RANK_EXECUTABLE };
}

/* Why a thread is in the kernel, if this frame tells. It is the same with any C library. */
static const char *kernel_entry(const struct frame *frame)
{
	static const char *const prefixes[] = { "__x64_sys_", "__arm64_sys_", "__se_sys_",
						"__do_sys_" };

	if (frame->kind != FRAME_KERNEL)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(frame->name, prefixes[i]))
			return frame->name + strlen(prefixes[i]);
	}
	return ends_with(frame->name, "exc_page_fault") || equals(frame->name, "do_mem_abort")
		       ? "page fault"
		       : NULL;
}

static void append(char text[MAX_CALL_TEXT], const char *name)
{
	size_t length = strlen(text);

	if (name)
		snprintf(text + length, MAX_CALL_TEXT - length, "%s%.*s", length ? " < " : "",
			 MAX_NAME_BYTES, name);
}

void blame_call(const struct distinct_stacks *distinct, const struct distinct_stack *stack,
		uint32_t line, bool is_waiting, char text[MAX_CALL_TEXT])
{
	const char *entry = NULL;
	const char *wrapper = NULL;
	const char *native = NULL;
	const char *python = NULL;

	for (size_t i = stack->depth; i-- && stack->frames[i] != line && !python;) {
		const struct frame *frame = &distinct->examples.items[stack->frames[i]];
		enum rank rank = rank_of(frame);

		entry = kernel_entry(frame) ?: entry;
		if (frame_is_managed(frame))
			python = frame->name;
		else if (rank == RANK_C_LIBRARY)
			wrapper = native ? wrapper : frame->name;
		else if (rank != RANK_NAMELESS && !native)
			native = frame->name;
	}
	*text = '\0';
	append(text, entry ?: is_waiting ? wrapper : NULL);
	/* A fortified header has a wrapper of the call's own name. */
	append(text, native && equals(native, text) ? NULL : native);
	append(text, python);
}
