#include "shaped.h"

#include <sys/mman.h>

#define STACK "main (/my app/a.py:1);wrap (/my libs/b.py:2);f#1;g;h 1\n"

static struct error *set_from_text(struct shaping *shaping, const char *option, const char *text)
{
	AUTO_CLOSE int fd = memfd_create("settings", MFD_CLOEXEC);
	char path[32];

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return shaping_set(shaping, option, path);
}

static struct shaping *shaping_with(const char *options, const char *option, const char *text)
{
	struct shaping *shaping = shaping_of(options);

	assert_ok(set_from_text(shaping, option, text));
	return shaping;
}

static void rules_are_read_as_people_save_them(void **state)
{
	static const char *const texts[] = {
		"exclude-file my libs/\nexclude-symbol f#1\nskip 1\n",
		"\xef\xbb\xbf# mine\r\n\r\n  exclude-file \t my libs/  \r\nexclude-symbol "
		"f#1\r\nskip 1",
		"--exclude-file=\"my libs/\" # why\r--exclude-symbol 'f#1'\r--skip=1\r\x1a",
		"Exclude_File: \u201cmy\u00a0libs/\u201d\nexclude-symbol = f#1\nSKIP\u00a01\u00a0\n"
		"stop-at-python = False\nexclude-file \"a #b\"\n",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_shaped(shaping_with("", "rules", texts[i]), STACK,
			      "main (/my app/a.py:1);g 1\n");
}

static void a_flag_beats_a_file_which_beats_the_environment(void **state)
{
	struct shaping *shapings[] = { shaping_with("limit=1", "rules", "limit 2"),
				       shaping_with("", "rules", "limit 2"), shaping_of("") };
	static const char *const expected[] = { "h 1\n", "g;h 1\n", "f#1;g;h 1\n" };

	(void)state;
	setenv("STACKTAP_LIMIT", "3", 1);
	for (size_t i = 0; i < ARRAY_SIZE(shapings); i++) {
		assert_ok(shaping_read_environment(shapings[i]));
		assert_shaped(shapings[i], STACK, expected[i]);
	}
	unsetenv("STACKTAP_LIMIT");
}

static void a_source_map_moves_frames_before_the_filters(void **state)
{
	static const char map[] = "\xef\xbb\xbf# generated\r\n"
				  "./gen.py:1 -> my pages/a.html:30 block title  # why\r\n"
				  " gen.py:5-7->lib.html:2\r\n"
				  "gen.py:6 -> lib.html:2\r\n"
				  "\"/x y/gen.py\" : 1 -> \"C:/b c.html\":4 ns::f\r\n";

	(void)state;
	assert_shaped(shaping_with("", "source-map", map),
		      "f (/a/gen.py:1) 1\nf (/a/regen.py:1) 2\nf (gen.py:4) 3\nf (gen.py:5) 4\n"
		      "f (gen.py:7) 5\nf (/x y/gen.py:1) 6\nf (/x y/gen.py:6) 7\n",
		      "block title (my pages/a.html:30) 1\nf (/a/regen.py:1) 2\nf (gen.py:4) 3\n"
		      "f (lib.html:2) 16\nns::f (C:/b c.html:4) 6\n");
	assert_shaped(shaping_with("exclude-file=lib.html exclude-file=gen.py", "source-map", map),
		      "f (gen.py:1);g (gen.py:5);h (gen.py:9);i 1",
		      "block title (my pages/a.html:30);i 1\n");
}

static void a_mistake_is_reported_with_its_line(void **state)
{
	static const char *const cases[][3] = {
		{ "rules", "skip 1\r\n\r\nlimt 3\r\n", "line 3: there is no shaping rule 'limt'" },
		{ "rules", "# a\nlimit -1\n", "line 2: '-1' is not a number" },
		{ "rules", "limit 1,000", "line 1: '1,000' is not a number" },
		{ "rules", "exclude-file # later", "line 1: exclude-file needs a value" },
		{ "rules", "exclude-file \"\"", "line 1: exclude-file needs a value" },
		{ "rules", "# caf\xe9\nstop-at caf\xe9", "line 2: it is not UTF-8" },
		{ "rules", "stop-at \033[1mf", "line 1: it has the control code 0x1b" },
		{ "rules", "frames all", "line 1: there is no shaping rule" },
		{ "rules", "reverse maybe", "line 1: 'maybe' is not a value for reverse" },
		{ "rules", "style perl", "line 1: 'perl' is not a value for style" },
		{ "rules", "simplify a", "line 1: 'a' does not say" },
		{ "rules", "simplify ==b", "line 1: '=b' does not say" },
		{ "rules", "[section]", "line 1: there is no shaping rule '[section]'" },
		{ "rules", "rules other", "line 1: a rules file cannot name another" },
		{ "rules", "source-map absent", "line 1: cannot read /proc/self/fd/absent" },
		{ "source-map", "\na.py:1 b.py:2", "line 2: there is no '->'" },
		{ "source-map", "a.py -> b.py:2", "line 1: there is no FILE:LINE before" },
		{ "source-map", "a.py:1 -> b.py f", "line 1: there is no FILE:LINE after" },
		{ "source-map", "a.py:x -> b.py:2", "line 1: 'x' is not a line number" },
		{ "source-map", "a.py:1 -> b.py:4294967296", "is not a line number" },
		{ "source-map", "a.py:5-1 -> b.py:2", "line 1: the range of lines runs backwards" },
		{ "source-map", "a.py:1-5 -> b.py:2\na.py:5 -> b.py:3",
		  "line 2: a.py:5 is mapped" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct shaping *shaping = shaping_of("");

		assert_fails(set_from_text(shaping, cases[i][0], cases[i][1]), cases[i][2]);
		shaping_free(shaping);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_are_read_as_people_save_them),
		cmocka_unit_test(a_flag_beats_a_file_which_beats_the_environment),
		cmocka_unit_test(a_source_map_moves_frames_before_the_filters),
		cmocka_unit_test(a_mistake_is_reported_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
