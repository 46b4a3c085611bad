#include "python/frames/line_table.h"
#include "python/interpreter/plumbing.h"
#include "python/objects/string_decode.h"
#include "unit.h"

static void strings_become_utf8(void **state)
{
	(void)state;
	static const struct {
		const void *contents;
		struct py_text text;
		const char *expected;
	} cases[] = {
		{ "caf\xe9", { .size = 4, .width = 1 }, "café" },
		{ u"путь", { .size = 8, .width = 2 }, "путь" },
		{ U"a🐍", { .size = 8, .width = 4 }, "a🐍" },
		{ u"\xdcff", { .size = 2, .width = 2 }, "\xff" },
		{ u"\xd83d\xdc0d", { .size = 4, .width = 2 }, "\\ud83d\\udc0d" },
		{ U"\xffffffff", { .size = 4, .width = 4 }, "\\Uffffffff" },
		{ "a\0b", { .size = 3, .width = 1 }, "a\\x00b" },
		{ "caf\xe9", { .size = 4 }, "caf\xe9" },
		{ u"函数", { .size = 4, .width = 2, .is_cut = true }, "函数..." },
		{ "函数", { .size = 5, .is_cut = true }, "函..." },
		{ "abc", { .size = 2, .is_cut = true }, "ab..." },
		{ "", { .width = 1 }, "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *decoded = python_string_decode(&cases[i].text, cases[i].contents);

		assert_string_equal(decoded, cases[i].expected);
	}
}

static uint32_t line_at(int major, int minor, const char *bytes, bool is_cut, int32_t position)
{
	struct python_version version = { .major = major, .minor = minor };
	struct python_line_table table = { (const uint8_t *)bytes, strlen(bytes), 300, is_cut };

	return python_locate(&version, &table, position).line;
}

static void a_line_is_unknown_rather_than_guessed(void **state)
{
	(void)state;
	assert_int_equal(line_at(3, 8, "\x02\x01", false, 100), 301);
	assert_int_equal(line_at(3, 8, "\x02\x01", true, 100), 0);
	assert_int_equal(line_at(3, 10, "\x02\x01", false, 2), 0);
	assert_int_equal(line_at(3, 10, "\x02\x80", false, 0), 0);
	assert_int_equal(line_at(3, 11, "\xe8\x02", false, 0), 301);
	assert_int_equal(line_at(3, 11, "\xe8\x02", false, 2), 0);
	assert_int_equal(line_at(3, 11, "\xe8\x42", false, 0), 0);
	assert_int_equal(line_at(3, 11, "\xe8\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x01", false, 0), 0);
	assert_int_equal(line_at(3, 11, "\xe8\x7f\x3f", false, 0), 0);
}

static void code_that_has_not_begun_is_on_its_first_line(void **state)
{
	(void)state;
	assert_int_equal(line_at(2, 7, "\x02\x01", false, -1), 300);
	assert_int_equal(line_at(3, 10, "\x02\x01", false, -2), 300);
}

static void calls_are_plumbing_and_work_is_not(void **state)
{
	(void)state;
	/* clang-format off */
	static const char *const plumbing[] = {
		"_PyEval_EvalFrameDefault", "_PyEval_EvalFrameDefault.cold", "PyEval_EvalFrameEx",
		"_PyEval_Vector", "PyObject_Call", "_PyObject_MakeTpCall", "_TAIL_CALL_BINARY_OP",
		"method_vectorcall.lto_priv.0", "cfunction_vectorcall_FASTCALL_KEYWORDS", "type_call",
		"gen_send_ex2.constprop.0", "Py_RunMain", "pymain_run_python", "run_mod", "thread_run",
	};
	static const char *const work[] = {
		"list_sort_impl", "sre_ucs1_match", "gc_collect_main", "PyDict_SetItem",
		"PyUnicode_Format", "take_gil", "PyEval_RestoreThread", "_PyEval_SliceIndex",
		"type_call_site", "long_mul", "", "_",
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++) {
		if (!python_is_plumbing(plumbing[i]))
			fail_msg("%s is plumbing", plumbing[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(work); i++) {
		if (python_is_plumbing(work[i]))
			fail_msg("%s is work", work[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_become_utf8),
		cmocka_unit_test(a_line_is_unknown_rather_than_guessed),
		cmocka_unit_test(code_that_has_not_begun_is_on_its_first_line),
		cmocka_unit_test(calls_are_plumbing_and_work_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
