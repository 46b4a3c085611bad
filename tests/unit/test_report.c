#include "profiles.h"

#include "format/traceback.h"

static void assert_traceback(const struct frame *frames, size_t count, bool fold_cycles,
			     const char *expected)
{
	const struct traceback_options options = { .fold_cycles = fold_cycles };
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	traceback_print(stream, frames, count, &options);
	fclose(stream);
	assert_string_equal(text, expected);
}

#define LINE_F "  File \"a.py\", line 1, in f\n"
#define LINE_G "  native  g (libz.so.1)\n"

static void a_repeated_frame_is_folded_as_python_does(void **state)
{
	struct frame frames[9];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = PYTHON("f", "a.py", 1);
	assert_traceback(frames, 3, false, LINE_F LINE_F LINE_F);
	assert_traceback(frames, 4, false,
			 LINE_F LINE_F LINE_F "  [Previous line repeated 1 more time]\n");
	assert_traceback(frames, 9, true,
			 LINE_F LINE_F LINE_F "  [Previous line repeated 6 more times]\n");
}

static void a_cycle_is_folded_only_when_asked(void **state)
{
	struct frame frames[9];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = i % 2 ? NATIVE("g", &libz, i) : PYTHON("f", "a.py", 1);
	assert_traceback(frames, 8, false, LINE_F LINE_G LINE_F LINE_G LINE_F LINE_G LINE_F LINE_G);
	assert_traceback(frames, 9, true,
			 LINE_F LINE_G "  [Previous 2 lines repeated 3 more times]\n" LINE_F);
}

static void a_report_reads_like_this(void **state)
{
	struct profile *profile = new_cpu_profile();
	const struct frame top =
		FRAME(FRAME_PYTHON, "<module>", "a.py", .line = 9, .start_line = 1);
	const struct frame run = FRAME(FRAME_PYTHON, "Job.run", "a.py", .line = 4, .start_line = 3);

	(void)state;
	ADD(profile, 30, top, run, run);
	ADD(profile, 40, top, run, NATIVE("gzread", &libz, 1), KERNEL("vfs_read"));
	ADD(profile, 20, top, run, NATIVE("gzread", &libz, 2), KERNEL("vfs_read"));
	ADD(profile, 10, MARKER("[lost]"));

	AUTO_FREE char *text = render(profile, FORMAT_TEXT, false, NULL);
	assert_string_equal(text,
			    "CPU time: 1.00 s in 2.00 s (50% of one CPU), 100 samples at 100 Hz\n"
			    "\nThe program's own lines, each with the libraries that it called\n"
			    "   Share  Line    Went into                        Source\n"
			    "   90.0%  a.py:4  gzread 67%, the line itself 33%  (in Job.run)\n"
			    "   10.0%  under no own line: [lost]\n"
			    "\nOwn functions, by total (self includes library calls)\n"
			    "    Self   Total  Kind    Function  Where\n"
			    "    0.0%   90.0%  python  <module>  a.py:1\n"
			    "   90.0%   90.0%  python  Job.run   a.py:3\n"
			    "   10.0%                  under no own function\n"
			    "\nLibraries, by whose code ran\n"
			    "   60.0%  libz\n"
			    "   30.0%  own code\n"
			    "   10.0%  [lost]\n"
			    "\nHottest functions\n"
			    "    Self   Total  Kind    Function  Where\n"
			    "   60.0%   60.0%  kernel  vfs_read\n"
			    "   30.0%   90.0%  python  Job.run   a.py:3\n"
			    "   10.0%   10.0%          [lost]\n"
			    "    0.0%   90.0%  python  <module>  a.py:1\n"
			    "    0.0%   60.0%  native  gzread    libz.so.1\n"
			    "\nHottest Python functions (self includes native and kernel calls)\n"
			    "    Self   Total  Kind    Function  Where\n"
			    "   90.0%   90.0%  python  Job.run   a.py:3\n"
			    "    0.0%   90.0%  python  <module>  a.py:1\n"
			    "   10.0%                  under no Python function\n"
			    "\nHottest stacks (most recent call last)\n"
			    "\nStack 1: 60.0% (600 ms)\n"
			    "  File \"a.py\", line 9, in <module>\n"
			    "  File \"a.py\", line 4, in run\n"
			    "  native  gzread (libz.so.1)\n"
			    "  kernel  vfs_read\n"
			    "\nStack 2: 30.0% (300 ms)\n"
			    "  File \"a.py\", line 9, in <module>\n"
			    "  File \"a.py\", line 4, in run\n"
			    "  File \"a.py\", line 4, in run\n"
			    "\nStack 3: 10.0% (100 ms)\n"
			    "  [lost]\n");
}

static void what_is_left_out_is_accounted_for(void **state)
{
	struct profile *profile = new_cpu_profile();
	struct frame frames[31];
	char name[16];

	(void)state;
	for (uint32_t i = 0; i < 30; i++)
		frames[i] = PYTHON("caller", "a.py", i + 1);
	for (int i = 0; i < 20; i++) {
		snprintf(name, sizeof(name), "leaf%d", i);
		frames[30] = PYTHON(name, "a.py", 1);
		add_stack(profile, 1, frames, ARRAY_SIZE(frames));
	}

	AUTO_FREE char *text = render(profile, FORMAT_TEXT, false, NULL);
	assert_contains(text, " 25.0%                  in 6 more functions\n");
	assert_contains(text, "  [First 27 frames as in stack 1]\n  File \"a.py\", line 28,");
	assert_contains(text, "Not shown: 50.0% in 10 more stacks.");
	assert_null(strstr(text, "Hottest Python"));
}

static char *render_hostile(bool color)
{
	const char *hostile = "\033[2J\nforged\xff";
	const struct frame_module module = { .path = hostile, .build_id = "" };
	struct profile *profile = new_cpu_profile();

	assert_ok(profile_add_comment(profile, hostile));
	ADD(profile, 1, MARKER(hostile), PYTHON(hostile, hostile, 1),
	    FRAME(FRAME_NATIVE, hostile, hostile, .module = &module), KERNEL(hostile));
	return render(profile, FORMAT_TEXT, color, NULL);
}

static void the_only_escape_codes_are_colours_that_were_asked_for(void **state)
{
	AUTO_FREE char *plain = render_hostile(false);
	AUTO_FREE char *colored = render_hostile(true);

	(void)state;
	assert_contains(plain, "\\x1b[2J\\nforged\\xff");
	assert_null(strpbrk(plain, "\033\xff"));
	assert_null(strstr(plain, "\nforged"));
	assert_contains(colored, "\033[0m");
	assert_null(strstr(colored, "\033[2J"));
}

static void long_and_wide_names_keep_the_columns(void **state)
{
	static const char *const rows[] = {
		"  Kind    Function                                                  Where\n",
		"  python  ..xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx.end  a.py\n",
		"  python  \u8a08\u7b97                                                      "
		"a.py\n",
		"  python  a\\nb                                                      a.py\n",
	};
	struct profile *profile = new_cpu_profile();
	char name[3000] = "";

	(void)state;
	memset(name, 'x', sizeof(name));
	memcpy(name + sizeof(name) - sizeof(".end"), ".end", sizeof(".end"));
	ADD(profile, 1, PYTHON(name, "a.py", 1), PYTHON("\u8a08\u7b97", "a.py", 2),
	    PYTHON("a\nb", "a.py", 3));

	AUTO_FREE char *text = render(profile, FORMAT_TEXT, false, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_contains(text, rows[i]);
}

static void no_samples_are_said_to_be_none(void **state)
{
	AUTO_FREE char *text = render(new_cpu_profile(), FORMAT_TEXT, false, NULL);

	(void)state;
	assert_contains(text, "0 samples at 100 Hz\n\nNo samples.\n");
}

static void threads_are_listed_and_long_native_paths_are_cut(void **state)
{
	const struct frame frame =
		FRAME(FRAME_NATIVE, "f", "/build/some-package-1.2.3/objects/../lib/f.c", .line = 7);
	struct profile *profile = new_cpu_profile();

	(void)state;
	for (int64_t tid = 1; tid <= 7; tid++) {
		const struct label labels[] = { { "pid", NULL, 1 },
						{ "process", "app", 0 },
						{ "tid", NULL, tid },
						{ "thread", "w\n", 0 } };

		add_labelled(profile, tid == 3 ? 40 : 10, &frame, 1, labels, ARRAY_SIZE(labels));
	}

	AUTO_FREE char *text = render(profile, FORMAT_TEXT, false, NULL);
	assert_contains(text, "\nThreads\n   40.0%  w\\n (tid 3)\n   10.0%  w\\n (tid 1)\n");
	assert_contains(text, "(tid 5)\n   20.0%  in 2 more\n");
	assert_null(strstr(text, "Processes"));
	assert_contains(text, "  native  f (.../lib/f.c:7)\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_are_listed_and_long_native_paths_are_cut),
		cmocka_unit_test(a_repeated_frame_is_folded_as_python_does),
		cmocka_unit_test(a_cycle_is_folded_only_when_asked),
		cmocka_unit_test(a_report_reads_like_this),
		cmocka_unit_test(what_is_left_out_is_accounted_for),
		cmocka_unit_test(the_only_escape_codes_are_colours_that_were_asked_for),
		cmocka_unit_test(long_and_wide_names_keep_the_columns),
		cmocka_unit_test(no_samples_are_said_to_be_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
