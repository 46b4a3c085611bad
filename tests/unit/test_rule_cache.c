#include "unit.h"

#include "native/unwind/rule_cache.h"

static void add(struct rule_cache *cache, uint64_t key, int32_t frame_size)
{
	rule_cache_add(cache, key,
		       &(struct unwind_rule){ .cfa = recover_sum(REGISTER_SP, frame_size) });
}

static void rules_survive_growth_and_are_shared(void **state)
{
	struct rule_cache cache = { 0 };

	(void)state;
	assert_null(rule_cache_find(&cache, 0));
	for (int i = 0; i < 5000; i++)
		add(&cache, (uint64_t)i * 16, i % 7);
	for (uint64_t i = 0; i < 5000; i++) {
		assert_int_equal(rule_cache_find(&cache, i * 16)->cfa.offset, i % 7);
		assert_null(rule_cache_find(&cache, i * 16 + 1));
	}
	assert_int_equal(table_count(&cache.distinct), 7);
	rule_cache_clear(&cache);
}

static void a_full_cache_starts_over(void **state)
{
	(void)state;
	for (int are_distinct = 0; are_distinct < 2; are_distinct++) {
		struct rule_cache cache = { 0 };

		for (int i = 0; i < 70000; i++) {
			add(&cache, i, i * are_distinct);
			assert_int_equal(rule_cache_find(&cache, i)->cfa.offset, i * are_distinct);
		}
		assert_null(rule_cache_find(&cache, 0));
		assert_in_range(table_count(&cache.distinct), 1, 8192);
		rule_cache_clear(&cache);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_survive_growth_and_are_shared),
		cmocka_unit_test(a_full_cache_starts_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
