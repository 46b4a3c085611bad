#include "native/symbols/perf_map.h"
#include "unit.h"
#include "workshop.h"

#define MAP "tmp/perf-7.map"
#define OWNER 1234

static struct perf_map *open_after(struct workshop *workshop, const char *command)
{
	workshop_run(workshop, "umask 022; rm -rf tmp; mkdir tmp; %s", command);
	return perf_map_open(workshop->fd, 7, OWNER, 0);
}

static void names_follow_the_file_as_it_changes(void **state)
{
	struct perf_map *map =
		open_after(*state, "printf '1000 10 JS:*run a.js:1\\n0x2000 0x20 ha' >" MAP);

	assert_string_equal(perf_map_lookup(map, 0x100f), "JS:*run a.js:1");
	assert_null(perf_map_lookup(map, 0x1010));
	assert_null(perf_map_lookup(map, 0x2000));

	workshop_run(*state, "printf 'lf\\n2000 20 half\\n1008 8 other\\n' >>" MAP);
	assert_string_equal(perf_map_lookup(map, 0x201f), "half");
	assert_string_equal(perf_map_lookup(map, 0x1007), "JS:*run a.js:1");
	assert_null(perf_map_lookup(map, 0x1008));

	workshop_run(*state, "echo '3000 1 new' >" MAP);
	assert_null(perf_map_lookup(map, 0x1000));
	assert_string_equal(perf_map_lookup(map, 0x3000), "new");
	perf_map_free(map);
}

static void bad_lines_are_passed_over(void **state)
{
	struct perf_map *map = open_after(
		*state,
		"{ printf 'junk\\n\\n10\\n10 10\\n10 -1 minus\\n10 ffffffffffffffff wraps\\n';"
		"printf '%016384d10 10 tail of a long line\\n' 0;"
		"seq 1000 9999 | sed 's/.*/&0 10 f&/'; } >" MAP);

	assert_null(perf_map_lookup(map, 0x10));
	assert_string_equal(perf_map_lookup(map, 0x10000), "f1000");
	assert_string_equal(perf_map_lookup(map, 0x9999f), "f9999");
	workshop_run(*state, "truncate -s 1T " MAP);
	assert_null(perf_map_lookup(map, 0x10000));
	perf_map_free(map);
}

static void only_the_owners_own_file_is_read(void **state)
{
	static const char *const forgeries[] = {
		"true",
		"mkfifo " MAP,
		"touch " MAP "; chown 4321 " MAP,
		"touch " MAP "; chmod 666 " MAP,
		"touch " MAP "; chmod 600 " MAP,
		"touch tmp/roots; ln -s roots " MAP,
		"touch tmp/roots; ln tmp/roots " MAP,
	};
	struct perf_map *map = open_after(*state, "touch " MAP "; chown 1234 " MAP);

	assert_non_null(map);
	perf_map_free(map);
	for (size_t i = 0; i < ARRAY_SIZE(forgeries); i++)
		assert_null(open_after(*state, forgeries[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(names_follow_the_file_as_it_changes),
		workshop_test(bad_lines_are_passed_over),
		workshop_test(only_the_owners_own_file_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
