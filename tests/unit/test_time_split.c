#include "base/clock.h"
#include "record/time_split.h"
#include "unit.h"

static void counters_that_came_with_an_exec_are_not_charged(void **state)
{
	static const struct {
		uint32_t threads_before;
		uint64_t cpu_of_caller;
	} cases[] = { { 1, NS_PER_MS }, { 2, NS_PER_MS }, { 2, 900 * NS_PER_MS } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct thread_status status = { .space = 1,
						.state = THREAD_SLEEPING,
						.thread_count = cases[i].threads_before,
						.cpu_ns = 300 * NS_PER_MS };
		struct time_split split;

		time_split_begin(&split, &status, NS_PER_SECOND, NS_PER_SECOND);
		status.thread_count = 1;
		status.cpu_ns = cases[i].cpu_of_caller;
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
