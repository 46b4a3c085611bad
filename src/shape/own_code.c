#include "shape/own_code.h"

#include <ctype.h>

#include "shape/java_packages.h"
#include "shape/libraries.h"

#define FILE_URL "file://"

bool own_code_add(struct own_code *own, const char *path)
{
	/* A name that is only dots says nothing but as a folder of this machine. */
	AUTO_FREE char *folder =
		path[0] == '.' && !path[strspn(path, "./")] ? realpath(path, NULL) : NULL;
	size_t length;

	path = folder ?: path;
	while (starts_with(path, "./") || starts_with(path, "../"))
		path = strchr(path, '/') + 1;
	for (length = strlen(path); length > 1 && path[length - 1] == '/';)
		length--;
	return pool_intern(&own->paths, path, length) != POOL_FAILED;
}

void own_code_clear(struct own_code *own)
{
	pool_clear(&own->paths);
}

/* Where the whole parts of `given` end in `path`, if it begins with them. A package may be given as
 * it is imported or installed, as in google.cloud and my-app, and a file without its extension. */
static const char *pass_parts(const char *path, const char *given)
{
	for (; *given; given++, path++) {
		if (*path != *given &&
		    !(*given == '.' && *path == '/' && isalpha((unsigned char)given[1])) &&
		    !(*given == '-' && *path == '_'))
			return NULL;
	}
	return !*path || *path == '/' || (*path == '.' && !strchr(path, '/')) ? path : NULL;
}

static bool is_covered(const char *path, const char *given)
{
	const char *package = path_in_packages(path);
	const char *installed = package ?: path_in_standard_library(path);

	/* A checkout stands for the package that was installed from it. */
	if (package && pass_parts(package, base_name(given)))
		return true;
	for (const char *part = path; part;) {
		const char *end = pass_parts(part, given);

		/* A project's folder often holds its virtual environment, which is not its own. And
		 * a library's inner folders have names like those of programs: core, api, main. */
		if (end && (!installed || (part <= installed && end + 1 >= installed)))
			return true;
		part = *given == '/' ? NULL : strchr(part, '/');
		part = part ? part + 1 : NULL;
	}
	return false;
}

/* The inner packages of libraries have names like those of programs: util, core, api. */
static bool java_file_is_covered(const struct frame *frame, const char *given)
{
	return is_in_package(frame) || is_in_standard_library(frame)
		       ? pass_parts(frame->file, given) != NULL
		       : is_covered(frame->file, given);
}

bool own_path_covers(const char *given, const struct frame *frame)
{
	const char *module = frame->module ? frame->module->path : "";

	if (!*given)
		return false;
	if (frame->kind == FRAME_JAVA && java_is_within(frame->name, given))
		return true;
	if (frame->kind == FRAME_JAVASCRIPT && starts_with(frame->file, NODE_MODULE_PREFIX))
		return false;
	if (frame->kind == FRAME_JAVASCRIPT && starts_with(frame->file, FILE_URL))
		return is_covered(frame->file + strlen(FILE_URL), given);
	if (frame->kind == FRAME_JAVA)
		return java_file_is_covered(frame, given);
	if (is_covered(module, given))
		return true;
	/* The sources of an installed library lay wherever it was built. */
	return !path_in_packages(module) && !is_in_interpreter(frame) && !is_c_library(frame) &&
	       (frame->line || frame_is_managed(frame)) && is_covered(frame->file, given);
}

static bool is_given(const struct own_code *own, const struct frame *frame)
{
	for (uint32_t i = 0; own && i < pool_count(&own->paths); i++) {
		if (own_path_covers(pool_bytes(&own->paths, i), frame))
			return true;
	}
	return false;
}

/* An executable that runs a program is not that program. It may be only a launcher, with the
 * runtime in a library, or of a language whose frames stacktap does not read. */
static bool is_interpreter(const struct frame *frame)
{
	static const char *const others[] = { "java", "lua", "luajit",  "node", "nodejs",
					      "perl", "php", "php-fpm", "pypy", "ruby" };
	const char *name = base_name(frame->module->path);
	size_t length = strcspn(name, "0123456789");

	if (is_in_interpreter(frame))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (strlen(others[i]) == length && starts_with(name, others[i]))
			return !name[length + strspn(name + length, "0123456789.")];
	}
	return false;
}

static bool is_installed(const char *path)
{
	return path_in_packages(path) || path_in_standard_library(path);
}

/* Machine code is own if it was compiled from the program's Cython, or as by numba from its Python.
 */
static bool is_compiled_from_own(const struct frame *frame)
{
	if (ends_with(frame->file, ".pyx"))
		return !is_installed(installed_path(frame));
	return frame->line && frame->file[0] == '/' && ends_with(frame->file, ".py") &&
	       !is_installed(frame->file) && !is_installed(installed_path(frame));
}

static enum rank rank_of_native(const struct frame *frame)
{
	if (is_c_library(frame))
		return RANK_C_LIBRARY;
	if (is_compiled_from_own(frame))
		return RANK_OWN_CODE;
	return frame->module && frame->module->is_executable && !is_interpreter(frame)
		       ? RANK_EXECUTABLE
		       : RANK_NATIVE;
}

static bool is_script_in_bin(const struct frame *frame)
{
	const char *name = base_name(frame->file);
	size_t length = strlen("/bin/");

	return (size_t)(name - frame->file) >= length && starts_with(name - length, "/bin/") &&
	       !ends_with(name, ".py");
}

/* Whether a script only starts other code, as /usr/bin/gunicorn does, and the text that
 * multiprocessing gives to -c. `called` is a Python frame with no own frame before it. */
static bool is_launcher(const struct frame *script, const struct frame *called)
{
	const char *module = path_in_standard_library(called->file) ?: "";

	if (!equals(script->name, "<module>"))
		return false;
	if (equals(script->file, "<string>"))
		return starts_with(module, "multiprocessing/") &&
		       (equals(called->name, "spawn_main") || equals(called->name, "main") ||
			equals(called->name, "<module>"));
	return is_script_in_bin(script) &&
	       (path_in_packages(called->file) || starts_with(module, "importlib"));
}

/* Only what the outermost frame calls shows that it is a launcher. */
static void judge_launcher(struct ranked_stack *stack, const struct frame *called)
{
	struct ranked_frame *script = &stack->frames.items[stack->first_managed];

	if (script->rank != RANK_OWN_CODE || !is_launcher(script->frame, called))
		return;
	script->rank = RANK_STANDARD_LIBRARY;
	stack->has_program_file = false;
	stack->best = RANK_NAMELESS;
	vector_for_each(ranked, &stack->frames)
		stack->best = MAX(stack->best, ranked->rank);
}

static bool has_no_file(const struct frame *frame)
{
	return frame->file[0] == '<' && ends_with(frame->file, ">");
}

/* Code without a file is the program if that was typed or given with -c. Otherwise it is text that
 * was run with exec(), such as a dataclass's methods, whose lines would tell the user nothing. */
static bool is_typed(const struct ranked_stack *stack, const struct frame *frame)
{
	/* The last two are the bodies of IPython's %time and %timeit. */
	static const char *const typed[] = { "<ipython-input-", "<doctest ", "<timed ",
					     "<magic-timeit>" };

	if (find_prefix(frame->file, typed, ARRAY_SIZE(typed)))
		return true;
	if (stack->has_program_file || starts_with(frame->name, "__create_fn__."))
		return false;
	return !(stack->has_managed && equals(frame->file, "<string>") &&
		 equals(frame->name, "<module>"));
}

static enum rank rank_of_managed(const struct ranked_stack *stack, const struct frame *frame)
{
	if (is_in_package(frame))
		return RANK_PACKAGE;
	if (is_in_standard_library(frame))
		return RANK_STANDARD_LIBRARY;
	/* No list has all of Java's libraries, so a user who names the program has the last word.
	 */
	if (frame->kind == FRAME_JAVA)
		return stack->own && pool_count(&stack->own->paths) ? RANK_PACKAGE : RANK_OWN_CODE;
	/* Node runs the text of -e or of its standard input from a script such as [eval]-wrapper.
	 */
	if (frame->kind == FRAME_JAVASCRIPT)
		return *frame->file && !ends_with(frame->file, "]-wrapper") ? RANK_OWN_CODE
									    : RANK_NATIVE;
	return !has_no_file(frame) || is_typed(stack, frame) ? RANK_OWN_CODE : RANK_NATIVE;
}

static enum rank rank_of(const struct ranked_stack *stack, const struct frame *frame)
{
	if (frame->kind == FRAME_MARKER)
		return RANK_MARKER;
	if (frame->kind == FRAME_KERNEL || frame->is_unnamed)
		return RANK_NAMELESS;
	if (is_forwarder(frame))
		return RANK_NATIVE;
	if (is_given(stack->own, frame))
		return RANK_OWN_CODE;
	return frame_is_managed(frame) ? rank_of_managed(stack, frame) : rank_of_native(frame);
}

void ranked_stack_restart(struct ranked_stack *stack)
{
	*stack = (struct ranked_stack){ .own = stack->own, .frames = stack->frames };
	stack->frames.count = 0;
}

bool ranked_stack_push(struct ranked_stack *stack, const struct frame *frame)
{
	if (frame_is_managed(frame) && stack->has_managed && !stack->has_later_own)
		judge_launcher(stack, frame);

	enum rank rank = rank_of(stack, frame);
	stack->best = MAX(stack->best, rank);
	stack->has_later_own |= stack->has_managed && rank == RANK_OWN_CODE;
	if (frame_is_managed(frame)) {
		stack->first_managed =
			stack->has_managed ? stack->first_managed : stack->frames.count;
		stack->has_managed = true;
		stack->has_program_file |= rank >= RANK_PACKAGE && !has_no_file(frame);
	}
	return vector_push(&stack->frames, (struct ranked_frame){ frame, rank });
}

bool ranked_stack_fill(struct ranked_stack *stack, const struct frame *frames, size_t count)
{
	ranked_stack_restart(stack);
	for (size_t i = 0; i < count; i++) {
		if (!ranked_stack_push(stack, &frames[i]))
			return false;
	}
	return true;
}

void ranked_stack_clear(struct ranked_stack *stack)
{
	vector_free(&stack->frames);
}
