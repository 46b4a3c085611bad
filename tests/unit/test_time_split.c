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

/* Runs of 3 to 9 ms and sleeps of 5, looked at every millisecond. As in the kernel, the count moves
 * at a scheduler tick and at a switch. */
static void a_count_that_lags_is_charged_once(void **state)
{
	const int64_t scheduler_tick_ms = 4;
	const int64_t sleep_ms = 5;
	struct thread_status status = { .identity = 1, .state = THREAD_SLEEPING };
	struct time_split split;
	int64_t now_ms = 1;
	int64_t ran_ms = 0;

	(void)state;
	time_split_begin(&split, &status, NS_PER_MS, NS_PER_MS);
	for (int64_t burst = 0; burst < 100; burst++) {
		int64_t run_ms = 3 + burst % 7;

		for (int64_t ms = 1; ms <= run_ms + sleep_ms; ms++) {
			ran_ms += ms <= run_ms;
			if (++now_ms % scheduler_tick_ms == 0 || ms == run_ms)
				status.cpu_ns = (uint64_t)ran_ms * NS_PER_MS;
			status.voluntary_switches += ms == run_ms;
			status.state = ms < run_ms ? THREAD_RUNNING : THREAD_SLEEPING;
			time_split_advance(&split, &status, (uint64_t)now_ms * NS_PER_MS);
		}
	}
	assert_int_equal(split.owed[TIME_RUNNING], ran_ms * NS_PER_MS);
	assert_int_equal(split.owed[TIME_ASLEEP], 100 * sleep_ms * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counters_that_came_with_an_exec_are_not_charged),
		cmocka_unit_test(a_count_that_lags_is_charged_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
