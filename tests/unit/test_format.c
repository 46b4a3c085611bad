#include "profiles.h"

#include <errno.h>

static void formats_are_found_by_name_and_extension(void **state)
{
	enum format format;

	(void)state;
	assert_ok(format_by_name("folded", &format));
	assert_int_equal(format, FORMAT_FOLDED);
	assert_ok(format_by_extension("a.txt.pprof", &format));
	assert_int_equal(format, FORMAT_PPROF);
	assert_string_equal(format_extension(format), ".pb.gz");
}

static void a_wrong_format_gets_the_choices(void **state)
{
	enum format format;
	struct error *by_name = format_by_name("svg", &format);
	struct error *by_extension = format_by_extension("a.gz", &format);

	(void)state;
	assert_contains(by_name->cure, "of pprof, text, folded");
	assert_contains(by_extension->cure, "of .pb.gz, .pprof, .txt, .folded");
	error_free(by_name);
	error_free(by_extension);
}

static void a_failing_stream_is_reported(void **state)
{
	struct profile *profile = new_cpu_profile();
	FILE *full = fopen("/dev/full", "we");
	struct error *error = format_write_profile(FORMAT_PPROF, profile, NULL, full);

	(void)state;
	assert_int_equal(error->code, ENOSPC);
	error_free(error);
	fclose(full);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formats_are_found_by_name_and_extension),
		cmocka_unit_test(a_wrong_format_gets_the_choices),
		cmocka_unit_test(a_failing_stream_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
