#include "unit.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "process/mappings.h"
#include "process/maps_scan.h"

#define SPAN 200

/* What an address should lead to. */
struct cell {
	struct mapped_file *file;
	uint64_t file_offset;
};

static void compare_with_cells(const mapping_list *mappings, const struct cell cells[SPAN])
{
	for (uint64_t address = 0; address < SPAN; address++) {
		const struct mapping *found = mappings_find(mappings, address);

		assert_ptr_equal(found ? found->file : NULL, cells[address].file);
		if (found)
			assert_int_equal(found->file_offset + address - found->start,
					 cells[address].file_offset);
	}
}

static void overlays_agree_with_a_table_of_every_address(void **state)
{
	struct mapped_file files[3] = { { .references = 1 },
					{ .references = 1 },
					{ .references = 1 } };
	struct cell cells[SPAN] = { 0 };
	struct file_table table = { 0 };
	mapping_list mappings = { 0 };
	mapping_list copy = { 0 };

	(void)state;
	srandom(1);
	for (int round = 0; round < 2000; round++) {
		struct mapping added = { .start = random() % (SPAN - 40), .file_offset = random() };

		added.end = added.start + 1 + random() % (round % 10 ? 5 : 40);
		added.file = file_table_share(&table, &files[round % ARRAY_SIZE(files)]);
		mappings_insert(&mappings, &table, &added);
		for (uint64_t i = 0; i < added.end - added.start; i++)
			cells[added.start + i] = (struct cell){ added.file, added.file_offset + i };
		compare_with_cells(&mappings, cells);
	}
	mappings_copy(&copy, &mappings, &table);
	mappings_clear(&mappings, &table);
	compare_with_cells(&copy, cells);
	mappings_clear(&copy, &table);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(files[i].references, 1);
}

static void a_full_list_still_forgets_what_was_replaced(void **state)
{
	struct file_table table = { 0 };
	mapping_list mappings = { 0 };

	(void)state;
	for (uint64_t i = 0; i < MAX_MAPPINGS + 5; i++)
		mappings_insert(&mappings, &table, &(struct mapping){ .start = i, .end = i + 1 });
	assert_int_equal(mappings.count, MAX_MAPPINGS);

	mappings_insert(&mappings, &table,
			&(struct mapping){ .start = 7, .end = 8, .is_vdso = true });
	assert_null(mappings_find(&mappings, 7));
	assert_non_null(mappings_find(&mappings, 8));
	mappings_clear(&mappings, &table);
}

static void a_line_of_maps_gives_every_field(void **state)
{
	struct maps_line line;

	(void)state;
	assert_true(maps_parse_line(
		"7f00a000-7f00c000 r-xp 0001f000 103:0a 4242      /a b (deleted)", &line));
	assert_int_equal(line.mapping.start, 0x7f00a000);
	assert_int_equal(line.mapping.end, 0x7f00c000);
	assert_int_equal(line.mapping.file_offset, 0x1f000);
	assert_int_equal(line.mapping.device, makedev(0x103, 10));
	assert_int_equal(line.mapping.inode, 4242);
	assert_string_equal(line.mapping.path, "/a b (deleted)");
	assert_true(line.is_executable && line.is_private);

	assert_true(maps_parse_line("1000-2000 rwxp 00000000 00:00 0", &line));
	assert_string_equal(line.mapping.path, "");

	assert_true(maps_parse_line("1000-2000 rw-s 00000000 08:01 7 /data", &line));
	assert_false(line.is_executable || line.is_private);
}

static void cut_and_backward_lines_are_passed_over(void **state)
{
	static const char *const lines[] = { "", "1000", "1000-2000 r-x",
					     "2000-1000 r-xp 00000000 08:01 7 /backwards" };
	struct maps_line line;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_false(maps_parse_line(lines[i], &line));
}

static void keep_mapping(void *mappings, const struct process_change *event)
{
	assert_int_equal(event->pid, getpid());
	mappings_insert(
		mappings, &(struct file_table){ 0 },
		&(struct mapping){ .start = event->mapping.start, .end = event->mapping.end });
}

static void a_scan_finds_this_programs_code_and_not_its_stack(void **state)
{
	struct change_queue changes = { 0 };
	struct worker *worker = NULL;
	mapping_list mappings = { 0 };

	(void)state;
	assert_int_equal(maps_scan(&worker, getpid(), 60 * NS_PER_SECOND, &changes), 0);
	change_queue_advance(&changes, monotonic_ns(), keep_mapping, &mappings);
	assert_non_null(mappings_find(&mappings, (uintptr_t)keep_mapping));
	assert_null(mappings_find(&mappings, (uintptr_t)__builtin_frame_address(0)));

	assert_int_equal(maps_scan(&worker, INT32_MAX, 60 * NS_PER_SECOND, &changes), ENOENT);
	vector_free(&mappings);
	change_queue_clear(&changes);
	worker_free(worker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlays_agree_with_a_table_of_every_address),
		cmocka_unit_test(a_full_list_still_forgets_what_was_replaced),
		cmocka_unit_test(a_line_of_maps_gives_every_field),
		cmocka_unit_test(cut_and_backward_lines_are_passed_over),
		cmocka_unit_test(a_scan_finds_this_programs_code_and_not_its_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
