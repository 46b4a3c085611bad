#include "unit.h"

#include <errno.h>

#include "capture/features.h"
#include "capture/kernel_support.h"

#define AFTER_5_15 \
	(FEATURE(LOOPS) | FEATURE(DYNPTRS) | FEATURE(GROWING_MAPS) | FEATURE(PROCESS_SCANS))

static void features_are_turned_off_by_name_or_by_version(void **state)
{
	static const struct {
		const char *text;
		unsigned int expected;
	} cases[] = {
		{ "", 0 },
		{ "6.1", 0 },
		{ "10.0", 0 },
		{ "loops", FEATURE(LOOPS) },
		{ "cookies,safe-reads,", FEATURE(COOKIES) | FEATURE(SAFE_READS) },
		{ "5.15", AFTER_5_15 },
		{ "5.14", AFTER_5_15 | FEATURE(COOKIES) | FEATURE(TASK_REGISTERS) },
		{ "formatting,5.15", AFTER_5_15 | FEATURE(FORMATTING) },
		{ "5.4", (1U << FEATURE_COUNT) - 1 - FEATURE(SAFE_READS) },
	};
	static const char *const wrong[] = {
		"loop", "5", "5.", "5.15.3", "5.15x", "-5.15", "500.1"
	};
	unsigned int found;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(features_parse(cases[i].text, &found));
		assert_int_equal(found, cases[i].expected);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		struct error *error = features_parse(wrong[i], &found);

		assert_non_null(error);
		assert_non_null(strstr(error->cause, wrong[i]));
		assert_non_null(strstr(error->cure, "process-scans"));
		error_free(error);
	}
}

static void a_refusal_names_the_step_and_a_cure(void **state)
{
	struct error *error = kernel_refusal(EMFILE, "opening events");

	(void)state;
	assert_string_equal(error->cause, "opening events: Too many open files");
	assert_non_null(strstr(error->cure, "ulimit -n"));
	error_free(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(features_are_turned_off_by_name_or_by_version),
		cmocka_unit_test(a_refusal_names_the_step_and_a_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
