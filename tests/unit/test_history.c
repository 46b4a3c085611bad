#include "profiles.h"

#include "base/clock.h"
#include "profile/history.h"
#include "profile/model.h"

/* The sample of interval N counts 2 to the power of N, so a total tells which intervals are in. */
static void add_interval(struct history *history, int number)
{
	struct profile *interval = new_cpu_profile();

	ADD(interval, 1 << number, PYTHON("work", "a.py", number + 1));
	assert_ok(history_add(history, interval));
}

/* `held` has a mask of the intervals that are left after each one, and ends with 0. */
static void check(struct history_limits limits, const int64_t *held)
{
	struct history history = { .limits = limits };

	for (int number = 0; held[number]; number++) {
		struct profile *sum;
		int64_t total = 0;

		add_interval(&history, number);
		assert_ok(history_sum(&history, &sum));
		table_for_each(struct profile_sample, sample, &sum->samples)
			total += sample->values[0];
		assert_int_equal(total, held[number]);
		assert_int_equal(sum->duration_ns,
				 2 * NS_PER_SECOND * __builtin_popcountll(held[number]));
		profile_free(sum);
	}
	history_clear(&history);
}

static void an_empty_history_has_no_sum(void **state)
{
	struct profile *sum = &(struct profile){ 0 };

	(void)state;
	assert_ok(history_sum(&(struct history){ 0 }, &sum));
	assert_null(sum);
}

static void a_slice_stays_while_most_of_it_is_in_the_span(void **state)
{
	(void)state;
	check((struct history_limits){ .span_ns = 1 }, (int64_t[]){ 0x1, 0x2, 0 });
	check((struct history_limits){ .span_ns = 5 * NS_PER_SECOND },
	      (int64_t[]){ 0x1, 0x3, 0x6, 0xc, 0 });
	check((struct history_limits){ .span_ns = 5 * NS_PER_SECOND + 1 },
	      (int64_t[]){ 0x1, 0x3, 0x7, 0xe, 0 });
}

static void a_slice_takes_intervals_until_it_is_long_or_large(void **state)
{
	const int64_t held[] = { 0x1, 0x3, 0x7, 0xf, 0x1c, 0x3c, 0x70, 0 };

	(void)state;
	check((struct history_limits){ .max_slices = 2,
				       .slice_ns = 4 * NS_PER_SECOND,
				       .slice_samples = 100 },
	      held);
	check((struct history_limits){ .max_slices = 2,
				       .slice_ns = UINT64_MAX,
				       .slice_samples = 2 },
	      held);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_history_has_no_sum),
		cmocka_unit_test(a_slice_stays_while_most_of_it_is_in_the_span),
		cmocka_unit_test(a_slice_takes_intervals_until_it_is_long_or_large),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
