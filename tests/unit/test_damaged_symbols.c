#include "base/file.h"
#include "unit.h"
#include "workshop.h"

#define MUTANTS 1500

struct sample {
	char *bytes;
	size_t size;
	uint64_t physical;
	uint64_t main;
};

static struct sample build(struct workshop *workshop, const char *command)
{
	struct sample sample;

	workshop_run(workshop, "%s", command);

	AUTO_CLOSE int fd = identity_open(&identity_of_stacktap, workshop->fd, "program");
	sample.bytes = read_all(fd, 1 << 24, &sample.size);
	sample.physical = workshop_address(workshop, "program", "physical");
	sample.main = workshop_address(workshop, "program", "main");
	return sample;
}

/* Gives whether damage was noticed. The sanitizers are the judges of the rest. */
static bool name_everything(struct workshop *workshop, const struct sample *sample,
			    const char *bytes, size_t size)
{
	struct image *image;
	struct error *error = image_from_memory(bytes, size, "/program", &image);

	if (error) {
		error_free(error);
		return true;
	}

	struct symbols *symbols = symbols_new(image, &workshop->search);
	for (uint64_t address = 0x1000; address < MAX(sample->physical, sample->main) + 64;
	     address += 5) {
		struct native_name names[MAX_INLINE_DEPTH];
		size_t count = symbols_lookup(symbols, &workshop->access, address, names);

		for (size_t i = 0; i < count; i++)
			assert_true(strlen(names[i].name) > 0);
	}

	bool damaged = symbols_damaged(symbols);
	symbols_free(symbols);
	image_free(image);
	return damaged;
}

static void mutate(struct workshop *workshop, const char *command)
{
	struct sample sample = build(workshop, command);
	char *mutant = malloc(sample.size);
	int noticed = 0;

	assert_false(name_everything(workshop, &sample, sample.bytes, sample.size));
	srandom(1);
	for (int i = 0; i < MUTANTS; i++) {
		memcpy(mutant, sample.bytes, sample.size);
		for (int changes = 1 << (i % 7); changes > 0; changes--)
			mutant[random() % sample.size] = (char)(random() % 2 ? random() : 0xff);
		noticed += name_everything(workshop, &sample, mutant, sample.size);
	}
	assert_true(noticed > MUTANTS / 10);
	free(mutant);
	free(sample.bytes);
}

static void mutants_of_gccs_output_are_survived(void **state)
{
	mutate(*state, "gcc -g -O2 -fno-ipa-sra -o program $SOURCES/inlined.c");
}

static void mutants_of_clangs_output_are_survived(void **state)
{
	mutate(*state, "clang -g -O2 -ffunction-sections -o program $SOURCES/inlined.c");
}

static void mutants_of_compressed_sections_are_survived(void **state)
{
	mutate(*state, "gcc -g -gz=zlib -O2 -fno-ipa-sra -o program $SOURCES/inlined.c");
}

static void every_truncation_is_noticed(void **state)
{
	struct sample sample = build(*state, "gcc -g -rdynamic -o program $SOURCES/inlined.c");

	for (size_t size = 0; size < sample.size; size += 61)
		assert_true(name_everything(*state, &sample, sample.bytes, size));
	free(sample.bytes);
}

static void exported_names_survive_the_loss_of_section_headers(void **state)
{
	static const char *const hash_styles[] = { "gnu", "sysv" };
	struct workshop *workshop = *state;

	for (size_t i = 0; i < ARRAY_SIZE(hash_styles); i++) {
		workshop_run(workshop,
			     "gcc -rdynamic -Wl,--hash-style=%s -o program $SOURCES/inlined.c;"
			     "head -c -100 program >cut",
			     hash_styles[i]);
		workshop_open(workshop, "/cut");
		assert_string_equal(
			workshop_name(workshop, workshop_address(workshop, "program", "main")),
			"main");
		assert_string_equal(
			workshop_name(workshop, workshop_address(workshop, "program", "_start")),
			"_start");
		assert_true(symbols_damaged(workshop->symbols));
	}
}

static void damaged_dwarf_costs_only_the_lines(void **state)
{
	static const char *const sections[] = { "info", "abbrev", "line" };
	struct workshop *workshop = *state;

	workshop_run(workshop, "gcc -g -o program $SOURCES/inlined.c; seq 500 >junk");
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct native_name names[MAX_INLINE_DEPTH];

		workshop_run(workshop, "objcopy --update-section .debug_%s=junk program bad",
			     sections[i]);
		workshop_open(workshop, "/bad");
		assert_int_equal(workshop_lookup(workshop,
						 workshop_address(workshop, "program", "main"),
						 names),
				 1);
		assert_string_equal(names[0].name, "main");
		assert_int_equal(names[0].line, 0);
		assert_true(symbols_damaged(workshop->symbols));
	}
}

/* Such a file is read piece by piece; had it been mapped, this would end in SIGBUS. */
static void a_users_file_may_shrink_while_it_is_open(void **state)
{
	struct workshop *workshop = *state;

	workshop_run(workshop, "gcc -g -o program $SOURCES/inlined.c; chown 1234 program");

	uint64_t address = workshop_address(workshop, "program", "main");
	workshop_open(workshop, "/program");
	assert_string_equal(workshop_name(workshop, 0), "");
	workshop_run(workshop, "truncate -s 0 program");
	assert_string_equal(workshop_name(workshop, address), "main");
	assert_true(symbols_damaged(workshop->symbols));
}

static void roots_file_may_shrink_while_it_is_mapped(void **state)
{
	struct workshop *workshop = *state;

	workshop_run(workshop, "gcc -g -o program $SOURCES/inlined.c; chmod 755 program");

	uint64_t address = workshop_address(workshop, "program", "main");
	image_survive_truncation();
	workshop_open(workshop, "/program");
	assert_string_equal(workshop_name(workshop, 0), "");
	workshop_run(workshop, "truncate -s 0 program");
	assert_string_equal(workshop_name(workshop, address), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(mutants_of_gccs_output_are_survived),
		workshop_test(mutants_of_clangs_output_are_survived),
		workshop_test(mutants_of_compressed_sections_are_survived),
		workshop_test(every_truncation_is_noticed),
		workshop_test(exported_names_survive_the_loss_of_section_headers),
		workshop_test(damaged_dwarf_costs_only_the_lines),
		workshop_test(a_users_file_may_shrink_while_it_is_open),
		workshop_test(roots_file_may_shrink_while_it_is_mapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
