/* Ticks that come when they are planned, each weighed by the time since the one before. */
#include <math.h>

#include "base/clock.h"
#include "record/tick_plan.h"
#include "unit.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define SEEDS 100

/* The largest error in points, over all seeds, of the share of a beat's first half. */
static double worst_error(uint64_t beat_ns, uint64_t length_ns)
{
	double worst = 0;

	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		struct tick_plan plan = { .period_ns = PERIOD_NS, .seed = seed };
		uint64_t in_first_half = 0;
		uint64_t now = 0;

		for (; now < length_ns; now = plan.due) {
			tick_plan_next(&plan, now, 0);
			assert_in_range(plan.due - now, PERIOD_NS / 2, PERIOD_NS * 3 / 2);
			in_first_half += plan.due % beat_ns < beat_ns / 2 ? plan.due - now : 0;
		}
		worst = fmax(worst, fabs(100.0 * (double)in_first_half / (double)now - 50));
	}
	return worst;
}

/* Independent ticks would miss this once in ten times. */
static void three_hundred_ticks_share_out_a_beat_at_their_rate(void **state)
{
	(void)state;
	assert_true(worst_error(PERIOD_NS, 3 * NS_PER_SECOND) < 4);
	assert_true(worst_error(PERIOD_NS / 2, 3 * NS_PER_SECOND) < 4);
}

static void no_other_beat_is_in_step(void **state)
{
	(void)state;
	for (uint64_t rate = 10; rate <= 2000; rate += 70)
		assert_true(worst_error(NS_PER_SECOND / rate, 30 * NS_PER_SECOND) < 5);
}

static void a_slowed_tick_is_no_gap(void **state)
{
	struct tick_plan plan = { .period_ns = PERIOD_NS };

	(void)state;
	tick_plan_next(&plan, 0, 50 * NS_PER_MS);
	assert_true(tick_plan_is_gap(&plan, 700 * NS_PER_MS));
	tick_plan_next(&plan, 0, 50 * NS_PER_MS);
	assert_false(tick_plan_is_gap(&plan, 700 * NS_PER_MS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(three_hundred_ticks_share_out_a_beat_at_their_rate),
		cmocka_unit_test(no_other_beat_is_in_step),
		cmocka_unit_test(a_slowed_tick_is_no_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
