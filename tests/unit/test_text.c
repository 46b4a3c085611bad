#include "unit.h"

#include "base/text.h"

static const struct {
	const char *bytes, *stored, *shown; /* NULL for the same as the one before */
} cases[] = {
	{ "", NULL, NULL },
	{ "<module> C:\\dir", NULL, NULL },
	{ "é привет 関数 🐍 \xf4\x8f\xbf\xbf", NULL, NULL },
	{ "a\xffz", "a\\xffz", NULL },
	{ "cut \xe9\x96", "cut \\xe9\\x96", NULL },
	{ "\x80\xc3\xc3\xa9", "\\x80\\xc3é", NULL },
	{ "overlong \xc0\xaf \xe0\x9f\xbf", "overlong \\xc0\\xaf \\xe0\\x9f\\xbf", NULL },
	{ "surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80", NULL },
	{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", NULL },
	{ "a\nb\r\t\033[2J\x7f", NULL, "a\\nb\\r\\t\\x1b[2J\\x7f" },
	{ "\xc2\x9b \xe2\x80\xa8", NULL, "\\u009b \\u2028" },
	{ "\xe2\x80\xaeget\xe2\x80\xac", NULL, "\\u202eget\\u202c" },
	{ "\xe2\x81\xa6x\xe2\x81\xa9", NULL, "\\u2066x\\u2069" },
};

static void stored_text_is_valid_and_otherwise_unchanged(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *stored = text_to_utf8(cases[i].bytes);

		assert_string_equal(stored, cases[i].stored ?: cases[i].bytes);
	}
}

static void shown_text_holds_nothing_that_a_terminal_obeys(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *shown = NULL;
		size_t size;
		FILE *stream = open_memstream(&shown, &size);

		text_print(stream, cases[i].bytes);
		fclose(stream);
		assert_string_equal(shown, cases[i].shown ?: cases[i].stored ?: cases[i].bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stored_text_is_valid_and_otherwise_unchanged),
		cmocka_unit_test(shown_text_holds_nothing_that_a_terminal_obeys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
