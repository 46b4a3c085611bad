#include "profiles.h"

#include <sched.h>

#include "base/clock.h"
#include "export/history/upkeep.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)

static void files_are_summarized_unasked_once_that_is_due(void **state)
{
	char directory[] = "/tmp/stacktap-upkeep-XXXXXX";
	const struct archive_options archive = { .path = mkdtemp(directory) };
	struct profile *profile = new_cpu_profile();
	struct upkeep upkeep = { 0 };
	struct errands *errands;
	size_t size;

	(void)state;
	assert_int_equal(chdir(directory), 0);
	ADD(profile, 1, PYTHON("work", "a.py", 1));

	AUTO_FREE char *bytes = render(profile, FORMAT_PPROF, false, &size);
	FILE *file = fopen("stacktap-20231114T221320.000Z.pb.gz", "we");
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);

	assert_ok(errands_new(&archive, SERVICE_FROM_ID, &errands));
	upkeep_tend(&upkeep, errands);
	assert_true(upkeep.due_at > monotonic_ns());
	upkeep.due_at = 1;
	upkeep_tend(&upkeep, errands);
	for (uint64_t deadline = monotonic_ns() + PATIENCE_NS;
	     unlink(".stacktap-20231114T22.summaries") != 0; sched_yield())
		assert_true(monotonic_ns() < deadline);
	errands_close(errands);
	errands_release(errands);
	assert_int_equal(unlink("stacktap-20231114T221320.000Z.pb.gz"), 0);
	assert_int_equal(rmdir(directory), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_summarized_unasked_once_that_is_due),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
