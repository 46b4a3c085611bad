#include "unit.h"

#include <stdio.h>

#include "collect/task_labels.h"

static const char *label_of(struct task_labels *labels, const char *family, int number)
{
	char name[64];

	snprintf(name, sizeof(name), "%s-%d", family, number);
	return task_labels_find(labels, name);
}

static void a_flood_leaves_room_for_other_names(void **state)
{
	struct task_labels labels = { 0 };
	const char *first = label_of(&labels, "Task", 1);

	(void)state;
	for (int number = 2; number <= MAX_NAMES_IN_FAMILY; number++)
		assert_string_not_equal(label_of(&labels, "Task", number), "Task-*");
	for (int number = MAX_NAMES_IN_FAMILY + 1; number < 100000; number++)
		assert_string_equal(label_of(&labels, "Task", number), "Task-*");
	assert_ptr_equal(label_of(&labels, "Task", 1), first);
	assert_string_equal(first, "Task-1");
	assert_string_equal(label_of(&labels, "worker", 7), "worker-7");
	task_labels_clear(&labels);
}

static void no_names_exceed_the_bounds(void **state)
{
	struct task_labels labels = { 0 };
	const char *label = NULL;

	(void)state;
	assert_string_equal(task_labels_find(&labels, "é 3fa8/x"), "é 3fa8/x");
	for (int i = 0; i < 26 * 26 * 26; i++) {
		const char family[] = { (char)('a' + i % 26), (char)('a' + i / 26 % 26),
					(char)('a' + i / 26 / 26), '\0' };

		label_of(&labels, family, 1);
		label = label_of(&labels, family, 2);
	}
	assert_string_equal(label, "[other]");
	assert_string_equal(task_labels_find(&labels, "é b07c/x"), "é */x");
	assert_int_equal(table_count(&labels.names), MAX_TASK_NAMES);
	assert_int_equal(table_count(&labels.families), MAX_TASK_FAMILIES);
	task_labels_clear(&labels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_leaves_room_for_other_names),
		cmocka_unit_test(no_names_exceed_the_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
