#include "unit.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/pool.h"

static void vector_keeps_its_items_as_it_grows(void **state)
{
	VECTOR(int) numbers = { 0 };
	int sum = 0;

	(void)state;
	for (int i = 1; i <= 1000; i++)
		assert_true(vector_push(&numbers, i));
	vector_for_each(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 500500);
	vector_free(&numbers);
}

static void table_allows_removal_during_a_visit(void **state)
{
	struct table table = { 0 };

	(void)state;
	for (int key = 0; key < 1000; key++)
		*(int *)table_ensure(&table, &key, sizeof(key), sizeof(int)) = key;
	table_for_each(int, value, &table) {
		if (*value % 2)
			table_remove(&table, value);
	}
	assert_int_equal(table_count(&table), 500);
	for (int key = 0; key < 1000; key++)
		assert_int_equal(table_find(&table, &key, sizeof(key)) == NULL, key % 2);
	table_clear(&table);
}

/* Among this many keys some 32-bit hashes are equal, so only the comparison tells them apart. */
static void pool_tells_keys_with_equal_hashes_apart(void **state)
{
	struct pool pool = { 0 };

	(void)state;
	for (int round = 0; round < 2; round++) {
		for (uint64_t key = 0; key < 400000; key++)
			assert_int_equal(pool_intern(&pool, &key, sizeof(key)), key);
	}
	assert_int_equal(*(const uint64_t *)pool_bytes(&pool, 1234), 1234);
	assert_ptr_equal(pool_string(&pool, ""), pool_string(&pool, ""));
	pool_clear(&pool);
}

static void cursor_stays_failed_after_the_end(void **state)
{
	struct cursor cursor = cursor_over("\x01\x02\x03", 3);

	(void)state;
	assert_int_equal(cursor_unsigned(&cursor, 2), 0x0201);
	assert_int_equal(cursor_unsigned(&cursor, 2), 0);
	assert_int_equal(cursor_byte(&cursor), 0);
	assert_true(cursor.failed);
}

static void error_gains_context_and_keeps_its_cure(void **state)
{
	struct error *error = error_wrap(error_system(ENOENT, "create it", "opening %s", "a"), "b");

	(void)state;
	assert_int_equal(error->code, ENOENT);
	assert_string_equal(error->cause, "b: opening a: No such file or directory");
	assert_string_equal(error->cure, "create it");
	error_free(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vector_keeps_its_items_as_it_grows),
		cmocka_unit_test(table_allows_removal_during_a_visit),
		cmocka_unit_test(pool_tells_keys_with_equal_hashes_apart),
		cmocka_unit_test(cursor_stays_failed_after_the_end),
		cmocka_unit_test(error_gains_context_and_keeps_its_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
