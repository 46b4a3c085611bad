#include "unit.h"

#include "base/clock.h"
#include "python/tasks/census.h"

#define CROWD 10000
#define QUOTA 40
#define LOOK_NS (50 * NS_PER_MS)
#define NO_LIMIT SIZE_MAX

static uint64_t candidates[CROWD + 1];

/* Lists the candidates from 1 to `count`, and gives the chance with which `wanted` was picked. */
static double look(struct census *census, size_t count, uint64_t wanted, double *weights)
{
	census_picks picks = { 0 };
	double chance = 0;

	for (size_t i = 0; i < count; i++)
		candidates[i] = i + 1;
	census_update(census, candidates, count, true, NO_LIMIT, census->now + LOOK_NS);
	assert_true(census_choose(census, QUOTA, &picks));
	assert_in_range(picks.count, 0, QUOTA * 5 / 4);
	vector_for_each(pick, &picks) {
		chance = pick->candidate == wanted ? pick->chance : chance;
		if (weights)
			weights[pick->candidate] += 1 / pick->chance;
	}
	vector_free(&picks);
	return chance;
}

static void each_of_a_crowd_gets_its_time(void **state)
{
	static double weights[CROWD + 1];
	const int look_count = CROWD / QUOTA;
	struct census census = { 0 };

	(void)state;
	for (int i = 0; i < look_count; i++)
		look(&census, CROWD, 0, weights);
	for (size_t i = 2; i <= CROWD; i++)
		assert_in_range((uint64_t)(weights[i] + 0.5), look_count, look_count);
	census_clear(&census);
}

static void a_newcomer_is_always_read_and_its_address_outlasts_it(void **state)
{
	struct census census = { 0 };

	(void)state;
	look(&census, CROWD, 0, NULL);
	for (int i = 0; i < 100; i++)
		assert_true(look(&census, CROWD + 1, CROWD + 1, NULL) == 1);
	assert_false(census_note(&census, CROWD + 1, 10));
	assert_true(census_note(&census, CROWD + 1, 10));
	assert_false(census_note(&census, CROWD + 1, 20));
	assert_true(look(&census, CROWD, CROWD + 1, NULL) == 1);
	for (int i = 0; i < 100; i++)
		look(&census, CROWD, 0, NULL);
	assert_int_equal(table_count(&census.entries), CROWD);
	census_clear(&census);
}

static uint64_t only_the_seventh_moves(void *census, uint64_t candidate)
{
	return candidate == 7 ? ((const struct census *)census)->now : 0;
}

static void a_glance_finds_the_busy_one_in_the_first_crowd(void **state)
{
	struct census census = { 0 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		look(&census, CROWD, 0, NULL);
		assert_true(census_is_old(&census, 7));
		census_glance(&census, only_the_seventh_moves, &census, UINT64_MAX);
	}
	assert_true(look(&census, CROWD, 7, NULL) == 1);
	assert_true(census_is_old(&census, 8));
	census_clear(&census);
}

static void a_partial_listing_drops_none_and_the_limit_holds(void **state)
{
	struct census census = { 0 };

	(void)state;
	look(&census, 5, 0, NULL);
	census_update(&census, (uint64_t[]){ 6, 7, 8 }, 3, false, 7, census.now + LOOK_NS);
	assert_int_equal(table_count(&census.entries), 7);
	census_forget(&census, 1);
	assert_int_equal(table_count(&census.entries), 6);
	census_clear(&census);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_of_a_crowd_gets_its_time),
		cmocka_unit_test(a_newcomer_is_always_read_and_its_address_outlasts_it),
		cmocka_unit_test(a_glance_finds_the_busy_one_in_the_first_crowd),
		cmocka_unit_test(a_partial_listing_drops_none_and_the_limit_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
