#include <stdio.h>

#include "unit.h"
#include "workshop.h"

#define BUILD_ID "-Wl,--build-id=0xabcdef0123456789"
#define NO_BUILD_ID "-Wl,--build-id=none"
#define BY_ID ".build-id/ab/cdef0123456789.debug"

/* Leaves a stripped /opt/app that links to app.debug, and that file as `symbols`. */
static uint64_t build(struct workshop *workshop, const char *flags)
{
	workshop_run(workshop,
		     "gcc -g %s -o full $SOURCES/inlined.c; mkdir -p opt;"
		     "objcopy --only-keep-debug --compress-debug-sections full app.debug;"
		     "objcopy --strip-all --add-gnu-debuglink=app.debug full opt/app;"
		     "mv app.debug symbols",
		     flags);
	return workshop_address(workshop, "full", "physical");
}

static bool is_found_at(struct workshop *workshop, uint64_t address, const char *path)
{
	struct native_name names[MAX_INLINE_DEPTH];

	workshop_run(workshop, "install -D symbols %s", path);
	workshop_open(workshop, "/opt/app");

	size_t count = workshop_lookup(workshop, address, names);
	workshop_run(workshop, "rm %s", path);
	return count == 1 && equals(names[0].name, "physical") && names[0].line > 0;
}

static void check_places(struct workshop *workshop, const char *flags)
{
	static const char *const places[] = {
		"opt/app.debug",    "opt/.debug/app.debug", "usr/lib/debug/opt/app.debug",
		"chosen/app.debug", "chosen/opt/app.debug",
	};
	uint64_t address = build(workshop, flags);
	bool has_id = equals(flags, BUILD_ID);
	char chosen[128];

	snprintf(chosen, sizeof(chosen), "%s/chosen", workshop->path);
	workshop->debug_directories[0] = chosen;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		assert_true(is_found_at(workshop, address, places[i]));
		assert_string_equal(workshop->warnings, "");
	}
	assert_int_equal(is_found_at(workshop, address, "usr/lib/debug/" BY_ID), has_id);
	assert_int_equal(is_found_at(workshop, address, "chosen/" BY_ID), has_id);
	assert_false(is_found_at(workshop, address, "elsewhere/app.debug"));
	workshop->debug_directories[0] = NULL;
}

static void a_debug_file_is_found_and_checked_by_build_id(void **state)
{
	check_places(*state, BUILD_ID);
}

static void a_debug_file_is_found_and_checked_by_checksum(void **state)
{
	check_places(*state, NO_BUILD_ID);
}

static void a_debug_file_of_another_build_is_ignored_with_a_notice(void **state)
{
	static const char *const flags[] = { BUILD_ID, NO_BUILD_ID };
	struct workshop *workshop = *state;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		uint64_t address = build(workshop, flags[i]);

		workshop_run(workshop, "gcc -g -o symbols $SOURCES/inlined.c");
		assert_false(is_found_at(workshop, address, "opt/app.debug"));
		assert_string_equal(workshop_name(workshop, address), "");
		assert_non_null(strstr(workshop->warnings, "/opt/app.debug, which does not match"));
	}
}

static void a_link_leads_neither_outside_the_root_nor_to_a_fifo(void **state)
{
	uint64_t address = build(*state, BUILD_ID);

	workshop_run(*state, "ln -s $PWD/symbols opt/app.debug; mkdir opt/.debug;"
			     "mkfifo opt/.debug/app.debug");
	workshop_open(*state, "/opt/app");
	assert_string_equal(workshop_name(*state, address), "");
}

static void gnu_debugdata_gives_names(void **state)
{
	uint64_t address = build(*state, BUILD_ID);

	workshop_run(*state, "objcopy --strip-debug symbols mini; xz mini;"
			     "objcopy --add-section .gnu_debugdata=mini.xz opt/app");
	workshop_open(*state, "/opt/app");
	assert_string_equal(workshop_name(*state, address), "physical");
}

static void assert_refused_as_too_large(struct workshop *workshop, uint64_t address)
{
	workshop_open(workshop, "/bomb");
	assert_string_equal(workshop_name(workshop, address), "physical");
	assert_true(symbols_damaged(workshop->symbols));
	assert_non_null(strstr(workshop->warnings, "large"));
}

static void sections_that_unpack_to_too_much_are_refused(void **state)
{
	uint64_t address = build(*state, BUILD_ID);

	workshop_run(*state, "head -c 129M /dev/zero | xz -0 >zeros;"
			     "objcopy --strip-debug --add-section .gnu_debugdata=zeros full bomb");
	assert_refused_as_too_large(*state, address);

	workshop_run(*state,
		     "truncate -s 24M zeros; objcopy --update-section .debug_str=zeros full;"
		     "objcopy --compress-debug-sections full bomb");
	assert_refused_as_too_large(*state, address);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(a_debug_file_is_found_and_checked_by_build_id),
		workshop_test(a_debug_file_is_found_and_checked_by_checksum),
		workshop_test(a_debug_file_of_another_build_is_ignored_with_a_notice),
		workshop_test(a_link_leads_neither_outside_the_root_nor_to_a_fifo),
		workshop_test(gnu_debugdata_gives_names),
		workshop_test(sections_that_unpack_to_too_much_are_refused),
	};

	alarm(300); /* in case a FIFO is opened */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
