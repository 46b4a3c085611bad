#include "shaped.h"

#include "shape/blame.h"
#include "shape/own_view.h"

#define PACKAGES "/app/.venv/lib/python3.12/site-packages/"
#define STANDARD "/usr/lib/python3.12/"
#define MAX_DEPTH 16

static const struct frame_module python = { "/usr/bin/python3.12", "", .is_executable = true,
					    .roles = MODULE_RUNTIME };
static const struct frame_module libc = { "/lib/libc.so.6", "", .roles = MODULE_C_LIBRARY };
static const struct frame_module polars = { PACKAGES "_polars_runtime_32/_runtime.abi3.so", "",
					    .roles = 0 };
static const struct frame_module extension = { "/app/fast.cpython-312-x86_64-linux-gnu.so", "",
					       .roles = 0 };

#define OWN(name) PYTHON(name, "/app/main.py", 1)
#define UNNAMED(name, in) FRAME(FRAME_NATIVE, name, "", .module = (in), .is_unnamed = true)
#define IMPORTLIB PYTHON("_find_and_load", "<frozen importlib._bootstrap>", 1)
#define STACK(...)                      \
	(const struct frame[])          \
	{                               \
		__VA_ARGS__, MARKER("") \
	}

static size_t copy(struct frame frames[MAX_DEPTH], const struct frame *stack)
{
	size_t count = 0;

	for (; *stack[count].name; count++)
		frames[count] = stack[count];
	return count;
}

static void assert_names(const struct frame *frames, size_t count, const char *expected)
{
	char names[512] = "";

	for (size_t i = 0; i < count; i++)
		snprintf(strchr(names, '\0'), sizeof(names) - strlen(names), "%s%s", i ? ";" : "",
			 frames[i].name);
	assert_string_equal(names, expected);
}

static void assert_view(const char *options, const struct frame *stack, const char *expected)
{
	struct shaping *shaping = shaping_of(options);
	struct frame frames[MAX_DEPTH];
	size_t count = copy(frames, stack);
	struct pool names = { 0 };

	assert_ok(shaping_set(shaping, "frames", "own"));
	assert_ok(shaping_apply(shaping, frames, &count, &names));
	assert_names(frames, count, expected);
	assert_true(own_view_apply(shaping_own_code(shaping), frames, &count, &names));
	assert_names(frames, count, expected);
	pool_clear(&names);
	shaping_free(shaping);
}

static void each_own_frame_keeps_one_call(void **state)
{
	(void)state;
	assert_view("",
		    STACK(PYTHON("run", STANDARD "threading.py", 1), OWN("a"),
			  PYTHON("deprecate.<locals>.wrapper", PACKAGES "pandas/util.py", 1),
			  PYTHON("apply", PACKAGES "pandas/frame.py", 1),
			  PYTHON("loop", PACKAGES "pandas/apply.py", 1), OWN("b"), OWN("c"),
			  NATIVE("builtin_sorted", &python, 1), NATIVE("list_sort", &python, 2)),
		    "a;apply;b;c;builtin_sorted");
	assert_view("",
		    STACK(OWN("a"), NATIVE("long_add", &python, 1), NATIVE("grow", &python, 2),
			  NATIVE("malloc", &libc, 3), KERNEL("exc_page_fault")),
		    "a");
	assert_view("", STACK(OWN("a"), NATIVE("int.__mul__", &python, 1)), "a");
	assert_view("",
		    STACK(OWN("a"), NATIVE("list.tp_dealloc", &python, 1),
			  NATIVE("munmap", &libc, 2), KERNEL("__x64_sys_munmap")),
		    "a");
	assert_view("", STACK(OWN("a"), NATIVE("int.bit_length", &python, 1)), "a;int.bit_length");
	assert_view("",
		    STACK(OWN("a"), NATIVE("PyNumber_Add", &python, 1), NATIVE("add", &polars, 2)),
		    "a;add");
	assert_view("",
		    STACK(OWN("a"), UNNAMED("python3.12+0x1", &python), NATIVE("read", &libc, 2),
			  KERNEL("__x64_sys_read"), KERNEL("schedule")),
		    "a;read");
	assert_view("",
		    STACK(OWN("a"), FRAME(FRAME_NATIVE, "f", "f.pyx", .module = &extension),
			  NATIVE("deflate", &libz, 1)),
		    "a;f;deflate");
	assert_view("",
		    STACK(OWN("a"), FRAME(FRAME_NATIVE, "f", "f.pyx", .module = &polars),
			  NATIVE("deflate", &libz, 1)),
		    "a;f");
	assert_view("",
		    STACK(NATIVE("main", &program, 1), NATIVE("gzread", &libz, 2),
			  NATIVE("inflate", &libz, 3)),
		    "main;gzread");
}

static void imports_and_unnamed_frames_are_folded(void **state)
{
	const struct frame *in_pool = STACK(NATIVE("start_thread", &libc, 1),
					    UNNAMED("x+0x1", &polars), UNNAMED("x+0x2", &polars),
					    UNNAMED("x+0x3", &polars), NATIVE("memcpy", &libc, 2));

	(void)state;
	assert_view("",
		    STACK(OWN("<module>"), NATIVE("import_name", &python, 1), IMPORTLIB, IMPORTLIB,
			  PYTHON("<module>", PACKAGES "a/b/__init__.py", 1), IMPORTLIB,
			  PYTHON("<module>", PACKAGES "c.py", 1)),
		    "<module>;import a.b");
	assert_view("",
		    STACK(OWN("a"), IMPORTLIB, PYTHON("<module>", "/app/shop/__init__.py", 1),
			  IMPORTLIB, PYTHON("<module>", "<frozen os>", 1)),
		    "a;import shop;<module>;import os");
	assert_view("", STACK(OWN("a"), IMPORTLIB, NATIVE("PyInit_fast", &extension, 1)),
		    "a;import fast");
	assert_view("", STACK(OWN("a"), IMPORTLIB, IMPORTLIB), "a;[import]");
	assert_view("", STACK(OWN("a"), IMPORTLIB, PYTHON("<module>", "/app/shop/sub/m.py", 1)),
		    "a;import shop.sub.m;<module>");
	assert_view("", in_pool, "[polars, 3 frames]");
	assert_view("drop-unknown", in_pool, "[hidden]");
	assert_view("", STACK(OWN("a"), UNNAMED("x+0x1", &polars), UNNAMED("z+0x1", &libz)),
		    "a;x+0x1");
}

static void markers_that_may_hide_own_frames_stay(void **state)
{
	(void)state;
	assert_view("",
		    STACK(MARKER("[truncated: python depth]"), OWN("a"),
			  PYTHON("loads", STANDARD "json/__init__.py", 1), MARKER("[gc]"),
			  NATIVE("visit", &python, 1)),
		    "[truncated: python depth];a;loads;[gc]");
	assert_view("",
		    STACK(OWN("a"), MARKER("[truncated: bad frame]"), NATIVE("inflate", &libz, 1)),
		    "a;[truncated: bad frame]");
	assert_view("", STACK(MARKER("[lost]")), "[lost]");
	assert_view("", STACK(NATIVE("Py_FinalizeEx", &python, 1), MARKER("[gc]")),
		    "[in the interpreter];[gc]");
	assert_view("",
		    STACK(PYTHON("<module>", "/app/.venv/bin/uvicorn", 1),
			  PYTHON("run", PACKAGES "uvicorn/main.py", 1),
			  PYTHON("select", STANDARD "selectors.py", 1)),
		    "[in uvicorn]");
}

static void code_without_a_file_is_own_only_if_it_was_typed(void **state)
{
	(void)state;
	assert_view("",
		    STACK(PYTHON("<module>", "<string>", 1), PYTHON("f", "<string>", 1),
			  PYTHON("g", "<string>", 1)),
		    "<module>;f;g");
	assert_view("",
		    STACK(OWN("a"), PYTHON("__init__", "<string>", 1), PYTHON("g", "<string>", 1)),
		    "a;__init__");
	assert_view("",
		    STACK(PYTHON("run", PACKAGES "attr/x.py", 1),
			  PYTHON("__eq__", "<attrs generated>", 1)),
		    "[in attr]");
	assert_view("",
		    STACK(PYTHON("run", PACKAGES "IPython/x.py", 1),
			  PYTHON("<module>", "<ipython-input-3-ab>", 1)),
		    "<module>");
}

static void a_timed_cell_is_own(void **state)
{
	(void)state;
	assert_view("",
		    STACK(OWN("cell"), PYTHON("magic", PACKAGES "IPython/x.py", 1),
			  PYTHON("<module>", "<timed exec>", 2)),
		    "cell;magic;<module>");
}

static void a_launcher_is_told_by_what_it_calls(void **state)
{
	const struct frame script = PYTHON("<module>", "/home/me/bin/tool", 5);
	const struct frame text = PYTHON("<module>", "<string>", 1);

	(void)state;
	assert_view("", STACK(script, PYTHON("loads", STANDARD "json/__init__.py", 1)),
		    "<module>;loads");
	assert_view("", STACK(script, IMPORTLIB), "[in importlib]");
	assert_view("", STACK(script, PYTHON("main", PACKAGES "tool/cli.py", 1), OWN("hook")),
		    "hook");
	assert_view("",
		    STACK(text, PYTHON("spawn_main", STANDARD "multiprocessing/spawn.py", 1),
			  OWN("work")),
		    "work");
	assert_view("", STACK(PYTHON("hot", "/opt/lib/python3-tools/hot.py", 1)), "hot");
}

static void compiled_code_is_reached_through_its_wrappers(void **state)
{
	static const struct frame_module generated = { "[generated]", "", .roles = 0 };

	(void)state;
	assert_view(
		"",
		STACK(OWN("a"), UNNAMED("fast+0x1", &extension), NATIVE("crunch", &extension, 2)),
		"a;crunch");
	assert_view("",
		    STACK(OWN("a"), NATIVE("Dispatcher_call", &polars, 1),
			  NATIVE("cpython::__main__::f", &generated, 2),
			  NATIVE("__main__::f", &generated, 3)),
		    "a;__main__::f");
	assert_view("",
		    STACK(FRAME(FRAME_NATIVE, "__main__::f", "/app/main.py", .module = &generated,
				.line = 3),
			  NATIVE("deflate", &libz, 1)),
		    "__main__::f;deflate");
	assert_view("",
		    STACK(OWN("a"), UNNAMED("python3.12+0x1", &python),
			  NATIVE("pthread_cond_timedwait", &libc, 2), KERNEL("__x64_sys_futex")),
		    "a");
}

static void a_given_path_matches_whole_parts(void **state)
{
	static const char *const matching[] = {
		"own=my_app",
		"own=my-app",
		"own=my_app.views",
		"own=my_app/views.py",
		"own=site-packages/my_app/",
		"own=../src/my_app",
		("own=" PACKAGES "my_app"),
	};
	static const char *const others[] = { "own=my",  "own=views",      "own=..",
					      "own=app", "own=/app",       "own=.",
					      "own=/",   "own=python3.12", "own=my_app/view" };
	const struct frame *stack = STACK(PYTHON("index", PACKAGES "my_app/views.py", 1));

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(matching); i++)
		assert_view(matching[i], stack, "index");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_view(others[i], stack, "[in my_app]");
}

static void the_other_rules_apply_to_the_view(void **state)
{
	const struct frame *stack =
		STACK(OWN("a"), PYTHON("wsgi", PACKAGES "flask/app.py", 1),
		      PYTHON("route", PACKAGES "flask/app.py", 2), OWN("b"), IMPORTLIB);

	(void)state;
	assert_view("limit=2", stack, "b;[import]");
	assert_view("stop-at=route", stack, "b;[import]");
	assert_view("exclude-symbol=[imp exclude-file=flask", stack, "a;b");
}

static void assert_wait(const struct frame *stack, const char *expected)
{
	struct frame frames[MAX_DEPTH];
	struct ranked_stack ranked = { 0 };

	assert_true(ranked_stack_fill(&ranked, frames, copy(frames, stack)));
	assert_string_equal(frames[blame_wait_depth(&ranked) - 1].name, expected);
	ranked_stack_clear(&ranked);
}

static void a_wait_ends_at_its_call(void **state)
{
	(void)state;
	assert_wait(STACK(NATIVE("main", &program, 1), NATIVE("pthread_cond_wait", &libc, 2),
			  NATIVE("__futex_abstimed_wait_common64", &libc, 3),
			  KERNEL("do_syscall_64"), KERNEL("__x64_sys_futex"),
			  KERNEL("__futex_wait")),
		    "pthread_cond_wait");
	assert_wait(STACK(NATIVE("main", &program, 1), NATIVE("__new_sem_wait_slow64", &libc, 2),
			  KERNEL("__arm64_sys_futex"), KERNEL("futex_wait")),
		    "__arm64_sys_futex");
	assert_wait(
		STACK(NATIVE("memcpy", &libc, 1), KERNEL("exc_page_fault"), KERNEL("io_schedule")),
		"exc_page_fault");
	assert_wait(
		STACK(OWN("a"), KERNEL("asm_sysvec_apic_timer_interrupt"), KERNEL("irqentry_exit")),
		"a");
	assert_wait(STACK(KERNEL("kthread"), KERNEL("worker_thread")), "worker_thread");
}

static void a_whole_stack_keeps_its_innermost_call(void **state)
{
	struct frame frames[MAX_DEPTH];
	struct pool names = { 0 };
	size_t count = copy(frames, STACK(OWN("a"), NATIVE("import_name", &python, 1), IMPORTLIB,
					  PYTHON("<module>", PACKAGES "polars/__init__.py", 1),
					  UNNAMED("x+0x1", &polars), UNNAMED("x+0x2", &polars),
					  UNNAMED("x+0x3", &polars), KERNEL("k")));

	(void)state;
	assert_true(fold_stack(frames, &count, &names));
	assert_names(frames, count, "a;import polars;<module>;[polars, 2 frames];x+0x3;k");
	pool_clear(&names);
}

static void the_view_keeps_every_total(void **state)
{
	struct shaping *shaping = shaping_of("frames=own");

	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct profile *profile = random_profile(seed);
		int64_t before = total_of(profile, 1);

		assert_ok(profile_reshape(&profile, shaping));
		assert_int_equal(total_of(profile, 1), before);
		free(render(profile, FORMAT_TEXT, false, NULL));
	}
	shaping_free(shaping);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_own_frame_keeps_one_call),
		cmocka_unit_test(imports_and_unnamed_frames_are_folded),
		cmocka_unit_test(markers_that_may_hide_own_frames_stay),
		cmocka_unit_test(code_without_a_file_is_own_only_if_it_was_typed),
		cmocka_unit_test(a_timed_cell_is_own),
		cmocka_unit_test(a_launcher_is_told_by_what_it_calls),
		cmocka_unit_test(compiled_code_is_reached_through_its_wrappers),
		cmocka_unit_test(a_given_path_matches_whole_parts),
		cmocka_unit_test(the_other_rules_apply_to_the_view),
		cmocka_unit_test(a_wait_ends_at_its_call),
		cmocka_unit_test(a_whole_stack_keeps_its_innermost_call),
		cmocka_unit_test(the_view_keeps_every_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
