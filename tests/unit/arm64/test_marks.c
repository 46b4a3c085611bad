/* What is known by its instructions, or by its symbols, in files that the real tools build. */

#include "../unit.h"

#include "../workshop.h"
#include "native/getter.h"
#include "native/throw_entry.h"

#define TOOL "aarch64-linux-gnu-"

static void the_throw_of_a_linked_in_runtime_is_found(void **state)
{
	struct workshop *workshop = *state;
	uint64_t found, expected;

	workshop_run(workshop,
		     "echo 'int main() { throw 1; }' |" TOOL
		     "g++ -xc++ - -static-libstdc++ -o named;" TOOL "strip named -o bare");
	workshop_open(workshop, "/bare");
	assert_int_equal(throw_entry_find(workshop->image, &found), THROW_ENTRY_FOUND);
	assert_true(image_file_offset(
		workshop->image, workshop_address(workshop, "named", "__cxa_throw"), 1, &expected));
	assert_int_equal(found, expected);
}

static struct getter getter_named(struct workshop *workshop, const char *name)
{
	uint64_t address = workshop_address(workshop, "getters.so", name);
	uint8_t code[GETTER_BYTES];

	assert_true(image_read(workshop->image, address, code, sizeof(code)));
	return getter_decode(code, address);
}

static void getters_are_recognised(void **state)
{
	static const char *const flags[] = { "", "-mbranch-protection=standard" };
	struct workshop *workshop = *state;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		workshop_run(workshop,
			     "echo 'static const char text[] = \"text\";"
			     "const char *constant(void) { return text; }"
			     "char *member(char **self) { return self[3]; }"
			     "char *other(char **self) { return self[3] + 1; }' |" TOOL
			     "gcc -xc - -O2 -shared -fPIC %s -o getters.so",
			     flags[i]);
		workshop_open(workshop, "/getters.so");
		assert_int_equal(getter_named(workshop, "member").kind, GETTER_MEMBER);
		assert_int_equal(getter_named(workshop, "member").offset, 24);
		assert_int_equal(getter_named(workshop, "constant").kind, GETTER_CONSTANT);
		assert_int_equal(workshop_address(workshop, "getters.so", "constant") +
					 getter_named(workshop, "constant").offset,
				 workshop_address(workshop, "getters.so", "text"));
		assert_int_equal(getter_named(workshop, "other").kind, GETTER_NONE);
	}
}

static void mapping_symbols_are_no_names(void **state)
{
	struct workshop *workshop = *state;

	workshop_run(workshop, "echo 'label: b 1f; .word 7; 1: nop; ret' |" TOOL
			       "gcc -xassembler - -shared -nostdlib -o code.so");
	assert_non_null(strstr(workshop_run(workshop, "readelf --syms code.so"), "$d"));
	workshop_open(workshop, "/code.so");

	uint64_t label = workshop_address(workshop, "code.so", "label");
	for (uint64_t at = label; at < label + 16; at += 4)
		assert_string_equal(workshop_name(workshop, at), "label");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(the_throw_of_a_linked_in_runtime_is_found),
		workshop_test(getters_are_recognised),
		workshop_test(mapping_symbols_are_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
