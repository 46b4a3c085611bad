#include "base/clock.h"
#include "record/time_split.h"
#include "unit.h"

static void counters_that_came_with_an_exec_are_not_charged(void **state)
{
	/* The last could as well have been the first thread's own. */
	static const uint64_t cpu_of_caller[] = { NS_PER_MS, 900 * NS_PER_MS,
						  300 * NS_PER_MS + 1000 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cpu_of_caller); i++) {
		struct thread_status status = { .identity = 1,
						.state = THREAD_SLEEPING,
						.cpu_ns = 300 * NS_PER_MS };
		struct time_split split;

		time_split_begin(&split, &status, NS_PER_SECOND, NS_PER_SECOND);
		status.identity = 2;
		status.cpu_ns = cpu_of_caller[i];
		time_split_advance(&split, &status, NS_PER_SECOND + NS_PER_MS);
		assert_int_equal(split.owed[TIME_RUNNING], 0);
		assert_int_equal(split.owed[TIME_ASLEEP], NS_PER_MS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counters_that_came_with_an_exec_are_not_charged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
