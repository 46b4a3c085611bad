#include <stdio.h>

#include "native/symbols/demangle.h"
#include "native/symbols/symbol_name.h"
#include "unit.h"
#include "workshop.h"

static void cxx_names_are_those_of_cxxfilt(void **state)
{
	char text[MAX_DEMANGLED_BYTES];
	char *rest = workshop_run(
		*state, "nm -Dj --without-symbol-versions $(g++ -print-file-name=libstdc++.so) | "
			"grep ^_Z >names; c++filt -p -i <names | paste -d '\\n' names -");
	size_t count = 0;

	for (const char *mangled; *(mangled = strsep(&rest, "\n")); count++) {
		const char *expected = strsep(&rest, "\n");

		assert_string_equal(demangle(mangled, text) == DEMANGLING_DONE ? text : mangled,
				    expected);
	}
	assert_true(count > 1000);
}

static void rust_names_lose_their_hash(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN29_$LT$a..B$u20$as$u20$c..D$GT$3run17h0123456789abcdefE.llvm.123",
		  "<a::B as c::D>::run" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_RINvCs1234_7mycrate3maxjE.llvm.123", "mycrate::max::<usize>" },
	};
	char text[MAX_DEMANGLED_BYTES];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(demangle(cases[i][0], text), DEMANGLING_DONE);
		assert_string_equal(text, cases[i][1]);
	}
}

static void long_parameters_do_not_cost_the_name(void **state)
{
	char mangled[5000] = "_ZN2at3addE";
	char text[MAX_DEMANGLED_BYTES];

	(void)state;
	memset(mangled + strlen(mangled), 'i', 4000);
	assert_int_equal(demangle(mangled, text), DEMANGLING_DONE);
	assert_string_equal(text, "at::add");
}

/* A type that holds the one inside it twice, 34 levels deep. */
static void write_doubling_type(FILE *name)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	fputs("1aI", name);
	for (int level = 1; level < 34; level++)
		fputs("S0_I", name);
	fputs("1b", name);
	for (int level = 1; level <= 34; level++)
		fprintf(name, "S%c_E", digits[level]);
}

static enum demangling demangle_doubling(const char *prefix)
{
	char mangled[1024];
	char text[MAX_DEMANGLED_BYTES];
	FILE *name = fmemopen(mangled, sizeof(mangled), "w");

	fputs(prefix, name);
	write_doubling_type(name);
	fputs("Evv", name);
	fclose(name);
	return demangle(mangled, text);
}

static void hostile_names_are_given_up(void **state)
{
	char deep[100000] = "_Z1fI";
	char text[MAX_DEMANGLED_BYTES];

	(void)state;
	assert_int_equal(demangle_doubling("_Z1fI"), DEMANGLING_DECLINED);
	/* Looking for a parameter pack in it prints nothing. */
	assert_int_equal(demangle_doubling("_Z1fIDp"), DEMANGLING_DECLINED);
	demangle_limit_by_timer();
	assert_int_equal(demangle_doubling("_Z1fIDp"), DEMANGLING_TIMED_OUT);
	assert_int_equal(demangle_doubling("_Z1fIDp"), DEMANGLING_TIMED_OUT);
	assert_int_equal(demangle("_RNvC1a1bINvC1a1bFGzzzzzzzzz_EuE", text), DEMANGLING_DECLINED);
	memset(deep + 5, 'P', sizeof(deep) - 6);
	assert_int_equal(demangle(deep, text), DEMANGLING_DECLINED);
	assert_int_equal(demangle("_Z", text), DEMANGLING_DECLINED);
	assert_int_equal(demangle("main", text), DEMANGLING_DECLINED);
}

static void only_a_compilers_suffixes_are_cut(void **state)
{
	static const char *const cases[][2] = {
		{ "f.cold", "f" },
		{ "f.cold.12", "f" },
		{ "f.lto_priv.0.cold", "f" },
		{ "f.part.0.isra.0", "f" },
		{ "f.llvm.8412395", "f" },
		{ "f._omp_fn.0", "f._omp_fn.0" },
		{ "f.colder", "f.colder" },
		{ "main.main.func1", "main.main.func1" },
		{ ".cold", ".cold" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(symbol_name_stem(cases[i][0]), strlen(cases[i][1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(cxx_names_are_those_of_cxxfilt),
		cmocka_unit_test(rust_names_lose_their_hash),
		cmocka_unit_test(long_parameters_do_not_cost_the_name),
		cmocka_unit_test(hostile_names_are_given_up),
		cmocka_unit_test(only_a_compilers_suffixes_are_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
