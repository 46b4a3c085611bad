#include <stdio.h>

#include "unit.h"
#include "workshop.h"

/* Every instruction of the functions in `reference` must have, in the open file, the lines and
 * columns that llvm-symbolizer gives it. Returns the deepest inlining seen. */
static size_t compare_with_llvm(struct workshop *workshop, const char *reference, bool with_names)
{
	char *rest = workshop_run(
		workshop,
		"objdump -d -j .text --no-show-raw-insn %s | "
		"awk '/^ +[0-9a-f]+:/ && !/nop|xchg|int3/ { print \"0x\" $1 }' | tr -d : | "
		"llvm-symbolizer --addresses --obj=%s | sed 's,/\\(\\./\\)*,/,g'",
		reference, reference);
	size_t deepest = 0;

	for (const char *line; *(line = strsep(&rest, "\n"));) {
		struct native_name names[MAX_INLINE_DEPTH];
		size_t count = workshop_lookup(workshop, strtoull(line, NULL, 16), names);
		size_t depth = 0;

		for (const char *function; *(function = strsep(&rest, "\n")); depth++) {
			const char *place = strsep(&rest, "\n");
			char ours[1024];

			if (ends_with(place, ":0:0"))
				continue;
			assert_true(depth < count);
			snprintf(ours, sizeof(ours), "%s:%u:%u", names[depth].file,
				 names[depth].line, names[depth].column);
			assert_string_equal(ours, place);
			if (with_names)
				assert_true(starts_with(function, names[depth].name));
		}
		assert_int_equal(MAX(count, 1), depth);
		deepest = MAX(deepest, depth);
	}
	assert_false(symbols_damaged(workshop->symbols));
	return deepest;
}

static void c_lines_are_those_of_llvm(void **state)
{
	static const char *const compilers[] = {
		"gcc -gdwarf-3",
		"gcc -gdwarf-4",
		"gcc -gdwarf-5",
		"gcc -g -flto",
		"gcc -g -gz=zlib",
		"gcc -g -gdwarf64",
		"clang -gdwarf-4",
		"clang -gdwarf-5 -ffunction-sections",
		"clang -gline-tables-only",
	};

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		workshop_run(*state, "cp $SOURCES/inlined.[ch] .; %s -O2 -o program inlined.c",
			     compilers[i]);
		workshop_open(*state, "/program");
		assert_int_equal(compare_with_llvm(*state, "program", true), 3);
	}
}

static bool has_function(struct workshop *workshop, const char *symbol, const char *function)
{
	uint64_t start = workshop_address(workshop, "program", symbol);
	struct native_name names[MAX_INLINE_DEPTH];

	for (uint64_t address = start; address < start + 64; address++) {
		if (workshop_lookup(workshop, address, names) == 2 &&
		    equals(names[0].name, function))
			return equals(names[1].name, "geometry::Shape::spin") &&
			       equals(names[1].system_name, symbol);
	}
	return false;
}

static void cxx_lines_are_those_of_llvm_and_names_are_qualified(void **state)
{
	static const char *const compilers[][2] = {
		{ "g++", "geometry::(anonymous namespace)::Counter<long unsigned int>::step" },
		{ "clang++", "geometry::(anonymous namespace)::Counter<unsigned long>::step" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		workshop_run(*state, "%s -g -O2 -o program $SOURCES/shapes.cc", compilers[i][0]);
		workshop_open(*state, "/program");
		assert_true(compare_with_llvm(*state, "program", false) > 5);
		assert_true(has_function(*state, "_ZN8geometry5Shape4spinEl", compilers[i][1]));
	}
}

static void a_function_knows_its_first_line(void **state)
{
	struct native_name names[MAX_INLINE_DEPTH];
	long line = strtol(workshop_run(*state, "gcc -g -o program $SOURCES/inlined.c; "
						"grep -n '^int main' $SOURCES/inlined.c"),
			   NULL, 10);

	workshop_open(*state, "/program");
	assert_int_equal(
		workshop_lookup(*state, workshop_address(*state, "program", "main") + 20, names),
		1);
	assert_int_equal(names[0].start_line, line);
}

static void deep_inlining_keeps_the_outer_calls(void **state)
{
	struct native_name names[MAX_INLINE_DEPTH];

	workshop_run(
		*state,
		"{ echo 'volatile int v; int main(void);'; echo '#define f100() v = 1';"
		"for i in $(seq 99 -1 1); do echo \"static inline __attribute__((always_inline)) "
		"void f$i(void) { f$((i + 1))(); }\"; done;"
		"echo 'int main(void) { f1(); }'; } >deep.c; gcc -g -O2 -o program deep.c");
	workshop_open(*state, "/program");
	assert_int_equal(
		workshop_lookup(*state, workshop_address(*state, "program", "main"), names),
		MAX_INLINE_DEPTH);
	assert_string_equal(names[MAX_INLINE_DEPTH - 1].name, "main");
	assert_string_equal(names[0].name, "f63");
	assert_int_equal(names[0].line, 2 + 100 - 63);
}

static void discarded_code_lends_nothing_to_what_it_overlaps(void **state)
{
	struct native_name names[MAX_INLINE_DEPTH];

	workshop_run(*state,
		     "{ echo 'volatile int v; int main(void) { v = 1; v = 2; return v; }';"
		     "echo 'void unused(void) {'; seq 2000 | sed 's/.*/v = &;/'; echo '}'; } >gc.c;"
		     "gcc -g -pie -ffunction-sections -Wl,--gc-sections -o program gc.c");
	workshop_open(*state, "/program");

	uint64_t start = workshop_address(*state, "program", "main");
	for (uint64_t address = start; address < start + 24; address++) {
		assert_int_equal(workshop_lookup(*state, address, names), 1);
		assert_string_equal(names[0].name, "main");
		assert_int_equal(names[0].line, 1);
	}
}

static void each_kind_of_compression_is_read(void **state)
{
	static const char *const kinds[] = { "zlib", "zlib-gnu", "zstd" };

	workshop_run(*state, "gcc -g -O2 -o program $SOURCES/inlined.c");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		workshop_run(*state, "objcopy --compress-debug-sections=%s program packed",
			     kinds[i]);
		workshop_open(*state, "/packed");
		assert_int_equal(compare_with_llvm(*state, "program", true), 3);
	}
}

static void make_dwz_pair(struct workshop *workshop, const char *link)
{
	workshop_run(workshop,
		     "mkdir -p bin usr/lib/debug/.dwz; gcc -g -O2 -o program $SOURCES/inlined.c;"
		     "cp program bin/one; cp program bin/two;"
		     "dwz -m usr/lib/debug/.dwz/common -M %s bin/one bin/two",
		     link);
	workshop_open(workshop, "/bin/one");
}

static void a_dwz_file_is_found_under_the_targets_root(void **state)
{
	make_dwz_pair(*state, "/usr/lib/debug/.dwz/common");
	assert_int_equal(compare_with_llvm(*state, "program", true), 3);
	make_dwz_pair(*state, "../usr/lib/debug/.dwz/common");
	assert_int_equal(compare_with_llvm(*state, "program", true), 3);
	workshop_run(*state, "objcopy --compress-debug-sections bin/one;"
			     "objcopy --compress-debug-sections usr/lib/debug/.dwz/common");
	workshop_open(*state, "/bin/one");
	assert_int_equal(compare_with_llvm(*state, "program", true), 3);
}

static void assert_name_without_line(struct workshop *workshop)
{
	struct native_name names[MAX_INLINE_DEPTH];

	assert_int_equal(
		workshop_lookup(workshop, workshop_address(workshop, "program", "main"), names), 1);
	assert_string_equal(names[0].name, "main");
	assert_int_equal(names[0].line, 0);
	assert_non_null(strstr(workshop->warnings, "dwz file"));
}

/* Opening a FIFO would block, and the alarm in main() would end the test. */
static void a_dwz_link_leads_neither_outside_the_root_nor_to_a_fifo(void **state)
{
	struct workshop *workshop = *state;

	make_dwz_pair(workshop, "$PWD/usr/lib/debug/.dwz/common");
	assert_name_without_line(workshop);

	workshop_run(workshop, "mkfifo fifo; mkdir -p .$PWD; mkfifo .$PWD/fifo");
	make_dwz_pair(workshop, "$PWD/fifo");
	assert_name_without_line(workshop);
}

/* Two units, so that the second one's addresses and lists do not begin their sections. The same
 * code is also built whole, since llvm-symbolizer 14 misreads some split units. */
static void build_split(struct workshop *workshop, const char *compiler)
{
	workshop_run(workshop,
		     "rm -f *.dw[op]; cp $SOURCES/inlined.[ch] .; cp inlined.c other.c;"
		     "build() { %s $2 -O2 -c inlined.c; %s $2 -O3 -c other.c;"
		     "objcopy --localize-symbol=main other.o; gcc -o $1 other.o inlined.o; };"
		     "build whole; build program -gsplit-dwarf",
		     compiler, compiler);
}

static void split_dwarf_gives_what_llvm_finds_in_a_whole_build(void **state)
{
	static const char *const builds[][2] = {
		{ "gcc -gdwarf-4", "dwp" },
		{ "gcc -gdwarf-5", NULL },
		{ "gcc -g -gz=zlib -ffunction-sections", NULL },
		{ "clang -gdwarf-4 -fno-split-dwarf-inlining", "llvm-dwp" },
		{ "clang -gdwarf-5 -fno-split-dwarf-inlining -ffunction-sections", "llvm-dwp" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		build_split(*state, builds[i][0]);
		workshop_open(*state, "/program");
		assert_int_equal(compare_with_llvm(*state, "whole", true), 3);
		if (!builds[i][1])
			continue;
		workshop_run(*state, "%s -o program.dwp *.dwo; rm *.dwo", builds[i][1]);
		workshop_open(*state, "/program");
		assert_int_equal(compare_with_llvm(*state, "whole", true), 3);
	}
	assert_string_equal(((struct workshop *)*state)->warnings, "");
}

static void split_cxx_has_qualified_names(void **state)
{
	workshop_run(*state, "g++ -g -O2 -gsplit-dwarf -fdebug-types-section -c $SOURCES/shapes.cc;"
			     "g++ -o program shapes.o");
	workshop_open(*state, "/program");
	assert_true(
		has_function(*state, "_ZN8geometry5Shape4spinEl",
			     "geometry::(anonymous namespace)::Counter<long unsigned int>::step"));
}

static size_t deepest_inlining(struct workshop *workshop)
{
	struct native_name names[MAX_INLINE_DEPTH];
	size_t deepest = 0;

	workshop_open(workshop, "/program");

	uint64_t start = workshop_address(workshop, "program", "main");
	assert_true(workshop_lookup(workshop, start, names) && names[0].line);
	for (uint64_t address = start; address < start + 512; address++)
		deepest = MAX(deepest, workshop_lookup(workshop, address, names));
	return deepest;
}

/* The workshop is the target's root, so the path that the program states is outside of it. */
static void a_dwo_file_must_be_the_targets_and_of_the_same_build(void **state)
{
	struct workshop *workshop = *state;

	workshop_run(workshop,
		     "mkdir built; cd built; gcc -g -O2 -gsplit-dwarf -c $SOURCES/inlined.c;"
		     "gcc -o ../program inlined.o");
	assert_int_equal(deepest_inlining(workshop), 1);
	assert_non_null(strstr(workshop->warnings, "such as inlined.dwo"));

	workshop_run(workshop, "mkdir -p .$PWD/built; mkfifo .$PWD/built/inlined.dwo;"
			       "gcc -g -O3 -gsplit-dwarf -Dmain=other -c $SOURCES/inlined.c");
	assert_int_equal(deepest_inlining(workshop), 1);

	workshop_run(workshop, "rm .$PWD/built/inlined.dwo; cp built/inlined.dwo .$PWD/built");
	assert_int_equal(deepest_inlining(workshop), 3);

	AUTO_FREE char *folder =
		strdup(workshop_run(workshop, "rm .$PWD/built/*; printf $PWD/built"));
	workshop->debug_directories[0] = folder;
	assert_int_equal(deepest_inlining(workshop), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(c_lines_are_those_of_llvm),
		workshop_test(cxx_lines_are_those_of_llvm_and_names_are_qualified),
		workshop_test(a_function_knows_its_first_line),
		workshop_test(deep_inlining_keeps_the_outer_calls),
		workshop_test(discarded_code_lends_nothing_to_what_it_overlaps),
		workshop_test(each_kind_of_compression_is_read),
		workshop_test(a_dwz_file_is_found_under_the_targets_root),
		workshop_test(a_dwz_link_leads_neither_outside_the_root_nor_to_a_fifo),
		workshop_test(split_dwarf_gives_what_llvm_finds_in_a_whole_build),
		workshop_test(split_cxx_has_qualified_names),
		workshop_test(a_dwo_file_must_be_the_targets_and_of_the_same_build),
	};

	alarm(300);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
