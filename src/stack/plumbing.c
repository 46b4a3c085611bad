#include "stack/plumbing.h"

#include "native/module.h"
#include "python/interpreter/plumbing.h"

/* How CPython names the stubs that `-X perf` puts before each call of the evaluator. */
#define PYTHON_TRAMPOLINE_PREFIX "py::"

bool plumbing_is_evaluator(const char *name)
{
	return starts_with(name, "_PyEval_EvalFrame");
}

bool plumbing_has_name(const struct frame *frame)
{
	if (frame->is_unnamed)
		return false;
	if (frame->module && equals(frame->module->path, GENERATED_PATH))
		return starts_with(frame->name, PYTHON_TRAMPOLINE_PREFIX);
	return plumbing_is_evaluator(frame->name) ||
	       (frame->module && (frame->module->roles & MODULE_RUNTIME) &&
		python_is_plumbing(frame->name));
}

bool plumbing_starts_threads(const char *name)
{
	static const char *const names[] = {
		"_start",
		"_start_c",
		"__libc_start_main",
		"__libc_start_main_impl",
		"__libc_start_call_main",
		"libc_start_main_stage2",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"__GI___clone",
		"__GI___clone3",
		"start_thread",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (equals(name, names[i]))
			return true;
	}
	return false;
}

uint8_t plumbing_roles_by_path(const char *path)
{
	const char *name = base_name(path);

	if (starts_with(name, "python") || starts_with(name, "libpython"))
		return MODULE_RUNTIME;
	return starts_with(name, "libc.so") ? MODULE_C_LIBRARY : 0;
}
