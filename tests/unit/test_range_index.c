#include "native/range_index.h"
#include "unit.h"

static void searches_agree_with_a_scan_while_ranges_arrive(void **state)
{
	static struct range all[3000];
	struct range_index index = { 0 };

	(void)state;
	srandom(1);
	for (uint32_t count = 0; count < ARRAY_SIZE(all); count++) {
		uint64_t region = (uint64_t)(random() % 3) << 44;
		uint64_t address = region + random() % 70000;
		uint64_t expected = 0;
		uint64_t found = 0;

		all[count] = (struct range){ region + random() % 70000,
					     1 + random() % (count % 100 ? 50 : 20000), random() };
		assert_true(range_index_add(&index, all[count].start, all[count].size,
					    all[count].value));
		for (uint32_t i = 0; i <= count; i++) {
			if (address >= all[i].start && address < all[i].start + all[i].size)
				expected += all[i].value;
		}

		struct range_search search = range_index_search(&index, address);
		for (const struct range *range; (range = range_search_next(&search));)
			found += range->value;
		assert_int_equal(found, expected);
	}
	range_index_clear(&index);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(searches_agree_with_a_scan_while_ranges_arrive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
