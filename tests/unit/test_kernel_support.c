#include "unit.h"

#include <errno.h>

#include "capture/kernel_support.h"

static void kernels_are_judged_by_their_true_version(void **state)
{
	static const struct {
		const char *release, *version, *complaint;
	} kernels[] = {
		{ "6.1.36", "#1 SMP", NULL },
		{ "6.1.300-custom", "#1 SMP", NULL },
		{ "6.3.10", "#1 SMP", NULL },
		{ "6.4-rc1", "#1 SMP", NULL },
		{ "6.12.9+bpo-amd64", "#1 SMP Debian 6.12.9-1~bpo12+1", NULL },
		{ "10.0.0", "#1 SMP", NULL },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", NULL },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", "deadlock" },
		{ "6.1.0-99-generic", "#99-Ubuntu", "deadlock" },
		{ "6.1.35", "#1 SMP", "deadlock" },
		{ "6.2.16", "#1 SMP", "deadlock" },
		{ "6.3.9", "#1 SMP", "deadlock" },
		{ "6.0.19", "#1 SMP", "too old" },
		{ "5.15.300", "#1 SMP", "too old" },
		{ "", "Debian ", "too old" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		const char *release = kernels[i].release;
		struct error *error = kernel_version_check(release, kernels[i].version, false);

		if (!error != !kernels[i].complaint)
			fail_msg("%s was %s", release, error ? "refused" : "accepted");
		if (error && kernels[i].complaint) {
			assert_non_null(strstr(error->cause, kernels[i].complaint));
			assert_non_null(strstr(error->cause, release));
			assert_non_null(strstr(error->cure, "--allow-unsafe-kernel"));
		}
		error_free(error);
		assert_ok(kernel_version_check(release, kernels[i].version, true));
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
		cmocka_unit_test(kernels_are_judged_by_their_true_version),
		cmocka_unit_test(a_refusal_names_the_step_and_a_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
