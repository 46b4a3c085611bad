#include "shaped.h"

/* The names that are left, joined by spaces. An inlined one starts with +. */
static void assert_left(const char *options, const struct frame *stack, size_t count,
			const char *expected)
{
	struct shaping *shaping = shaping_of(options);
	struct frame frames[16];
	struct pool names = { 0 };
	char left[256] = "";

	memcpy(frames, stack, count * sizeof(*frames));
	assert_ok(shaping_apply(shaping, frames, &count, &names));
	for (size_t i = 0; i < count; i++)
		snprintf(left + strlen(left), sizeof(left) - strlen(left), "%s%s%s", i ? " " : "",
			 frames[i].is_inlined ? "+" : "", frames[i].name);
	if (!equals(left, expected))
		fail_msg("with '%s': '%s', not '%s'", options, left, expected);
	pool_clear(&names);
	shaping_free(shaping);
}

static void each_option_hides_what_it_says(void **state)
{
	const struct frame stack[] = {
		MARKER("[truncated: bad frame]"),
		PYTHON("main", "/srv/app.py", 1),
		PYTHON("wrap", "/lib/django/base.py", 2),
		FRAME(FRAME_NATIVE, "call", "", .module = &program, .has_plumbing_name = true),
		FRAME(FRAME_NATIVE, "z+0x1", "", .module = &libz, .is_unnamed = true),
		NATIVE("gz", &libz, 1),
		FRAME(FRAME_NATIVE, "fill", "/src/z.h", .module = &libz, .is_inlined = true),
		KERNEL("read"),
	};
	static const char *const cases[][2] = {
		{ "", "[truncated: bad frame] main wrap call z+0x1 gz +fill read" },
		{ "frames=python", "main wrap" },
		{ "frames=native", "[truncated: bad frame] call z+0x1 gz +fill read" },
		{ "frames=mixed limit=6", "main wrap z+0x1 gz +fill read" },
		{ "limit=0 frames=python", "main wrap" },
		{ "exclude-file=django exclude-file=z.h limit=5", "main call z+0x1 gz read" },
		{ "exclude-file=.py frames=python", "wrap" },
		{ "exclude-file=z.h skip=1 limit=2", "gz +fill" },
		{ "exclude-module=libz limit=3", "wrap call read" },
		{ "exclude-module=kernel limit=1", "fill" },
		{ "exclude-symbol=g exclude-symbol=ead limit=3", "z+0x1 fill read" },
		{ "drop-unknown limit=4", "call gz +fill read" },
		{ "stop-at=ma stop-at=ca", "call z+0x1 gz +fill read" },
		{ "stop-at=ca frames=mixed", "z+0x1 gz +fill read" },
		{ "stop-at=gz skip=3", "[truncated: bad frame] main wrap call z+0x1" },
		{ "stop-at-python", "z+0x1 gz +fill read" },
		{ "stop-at-python frames=native", "z+0x1 gz +fill read" },
		{ "skip=1 frames=python", "main" },
		{ "skip=3 limit=2 drop-unknown", "wrap call" },
		{ "skip=99999999999999999999999", "[hidden]" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_left(cases[i][0], stack, ARRAY_SIZE(stack), cases[i][1]);
	assert_left("skip=1", stack, 0, "");
}

static void stop_at_python_finds_the_innermost_entry(void **state)
{
	(void)state;
	assert_shaped(shaping_of("stop-at-python"),
		      "a (a.py:1);sort;key (a.py:2) 1\n"
		      "a (a.py:1);sort;key (a.py:2);hash 2\n"
		      "a (a.py:1);b (a.py:3);fault_[k] 3\n"
		      "main;_PyEval_EvalFrameDefault;zip 4\n",
		      "a (a.py:1);b (a.py:3);fault_[k] 3\nhash 2\nsort;key (a.py:2) 1\nzip 4\n");
}

static void stored_plumbing_is_known_by_its_names(void **state)
{
	(void)state;
	assert_shaped(shaping_of("frames=mixed"),
		      "_start (python3);libc.so.6+0x27;Py_RunMain (python3);libpython3.so+0x1;"
		      "_PyEval_EvalFrameDefault (python3);f (a.py:1);libpython3.so+0x2;"
		      "call_function (libmine.so);libc.so.6+0x99 1",
		      "f (a.py:1);libpython3.so+0x2;call_function (libmine.so);libc.so.6+0x99 1\n");
	assert_shaped(shaping_of("frames=mixed"), "app+0x10;__libc_start_main;app+0x20;f 1",
		      "app+0x20;f 1\n");
}

static void assert_simplified(struct shaping *shaping, const char *name, const char *expected)
{
	struct frame frame = NATIVE(name, NULL, 0);
	struct pool names = { 0 };
	size_t count = 1;

	assert_ok(shaping_apply(shaping, &frame, &count, &names));
	assert_string_equal(frame.name, expected);
	assert_string_equal(frame.short_name, expected);
	pool_clear(&names);
}

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define STRINGS "std::vector<" STRING ", std::allocator<" STRING " > >"

static void standard_types_are_simplified(void **state)
{
	static const char *const cases[][2] = {
		{ "f(" STRING " const&)", "f(std::string const&)" },
		{ STRINGS "::push_back", "std::vector<std::string>::push_back" },
		{ "std::map<int, " STRINGS
		  ", std::less<int>, std::allocator<std::pair<int const, " STRINGS " > > >::at",
		  "std::map<int, std::vector<std::string> >::at" },
		{ "std::__1::basic_string<wchar_t, std::__1::char_traits<wchar_t>, "
		  "std::__1::allocator<wchar_t>>::size",
		  "std::wstring::size" },
		{ "std::basic_ostream<char, std::char_traits<char> >::operator<<",
		  "std::ostream::operator<<" },
		{ "std::operator<< <" STRING " >", "std::operator<< <std::string>" },
		{ "std::unique_ptr<A, std::default_delete<A> >::operator->",
		  "std::unique_ptr<A>::operator->" },
		{ "std::set<int, std::greater<int>, std::allocator<int> >",
		  "std::set<int, std::greater<int> >" },
		{ "name[abi:cxx11]", "name" },
		{ "std::chrono::_V2::steady_clock::now", "std::chrono::steady_clock::now" },
		{ "std::vector<int, std::allocator<long> >", NULL },
		{ "std::pair<int, std::allocator<int> >", NULL },
		{ "my::std::vector<int, std::allocator<int> >", NULL },
		{ "my::__1::f", NULL },
		{ "std::basic_string<char, Traits>", NULL },
		{ ">>std::vector<>std::vector<,,,,,,>[abi:", NULL },
	};
	struct shaping *shaping = shaping_of("");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_simplified(shaping, cases[i][0], cases[i][1] ?: cases[i][0]);
	assert_ok(shaping_set(shaping, "no-simplify", NULL));
	assert_simplified(shaping, STRING, STRING);
	shaping_free(shaping);
}

static void the_longest_rule_wins_and_is_applied_once(void **state)
{
	struct shaping *shaping =
		shaping_of("simplify=a::=b:: simplify=a::long::=L:: simplify=b::=a:: "
			   "simplify=gone= simplify=operator===eq");

	(void)state;
	assert_ok(shaping_set(shaping, "simplify", STRINGS " = Names"));
	assert_simplified(shaping, "a::long::f<a::x, b::y>", "L::f<b::x, a::y>");
	assert_simplified(shaping, "f<" STRINGS " >", "f<Names>");
	assert_simplified(shaping, "f<std::vector<std::string> >", "f<Names>");
	assert_simplified(shaping, "X::operator==", "X::eq");
	assert_simplified(shaping, "bygone", "by");
	assert_simplified(shaping, "gone", "gone");
	shaping_free(shaping);
}

static void a_prefix_may_be_long_or_simplified(void **state)
{
	(void)state;
	assert_shaped(shaping_of("exclude-symbol=std::string"), "a;" STRING "::size 1", "a 1\n");
	assert_shaped(shaping_of("exclude-symbol=std::__cxx11"), "a;" STRING "::size 1", "a 1\n");
}

static void equal_stacks_merge_and_hidden_names_leave_the_file(void **state)
{
	struct shaping *shaping = shaping_of("exclude-symbol=secret");
	struct profile *profile = parsed("a;secret1;b 1\na;secret2;b 2\nsecret1 4\n");

	(void)state;
	assert_ok(profile_reshape(&profile, shaping));
	assert_int_equal(table_count(&profile->samples), 2);
	for (uint32_t i = 0; i < pool_count(&profile->strings); i++)
		assert_null(strstr(profile_string(profile, i), "secret"));
	assert_folded(profile, "[hidden] 4\na;b 3\n");
	shaping_free(shaping);
}

static struct shaping *random_shaping(unsigned *seed)
{
	static const char *const options[][2] = {
		{ "exclude-file", "django" },
		{ "exclude-file", "/s" },
		{ "exclude-module", "libz" },
		{ "exclude-symbol", "de" },
		{ "drop-unknown" },
		{ "stop-at", "handle" },
		{ "stop-at", "step" },
		{ "stop-at-python" },
		{ "skip", "1" },
		{ "skip", "5" },
		{ "limit", "1" },
		{ "limit", "4" },
		{ "frames", "python" },
		{ "frames", "native" },
		{ "simplify", "handle=<module>" },
	};
	struct shaping *shaping = shaping_of("");

	for (size_t count = below(seed, 5); count; count--) {
		const char *const *option = PICK(seed, options);

		assert_ok(shaping_set(shaping, option[0], option[1]));
	}
	return shaping;
}

static void a_stored_profile_is_shaped_like_its_stacks_and_keeps_its_totals(void **state)
{
	(void)state;
	for (unsigned round = 0; round < SEEDS; round++) {
		unsigned seed = round;
		struct shaping *shaping = random_shaping(&seed);
		struct profile *stored = new_cpu_profile();
		struct profile *live = new_cpu_profile();
		struct pool names = { 0 };

		for (size_t i = 0; i < 30; i++) {
			struct frame frames[MAX_RANDOM_DEPTH];
			size_t depth = random_stack(&seed, frames);
			unsigned same_seed = seed;

			add_random_sample(stored, &seed, frames, depth);
			assert_ok(shaping_apply(shaping, frames, &depth, &names));
			add_random_sample(live, &same_seed, frames, depth);
		}

		const int64_t totals[] = { total_of(stored, 0), total_of(stored, 1) };
		assert_ok(profile_reshape(&stored, shaping));
		assert_int_equal(total_of(stored, 0), totals[0]);
		assert_int_equal(total_of(stored, 1), totals[1]);
		assert_int_equal(table_count(&stored->samples), table_count(&live->samples));

		AUTO_FREE char *expected = render(live, FORMAT_FOLDED, false, NULL);
		assert_folded(stored, expected);
		pool_clear(&names);
		shaping_free(shaping);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_option_hides_what_it_says),
		cmocka_unit_test(stop_at_python_finds_the_innermost_entry),
		cmocka_unit_test(stored_plumbing_is_known_by_its_names),
		cmocka_unit_test(standard_types_are_simplified),
		cmocka_unit_test(the_longest_rule_wins_and_is_applied_once),
		cmocka_unit_test(a_prefix_may_be_long_or_simplified),
		cmocka_unit_test(equal_stacks_merge_and_hidden_names_leave_the_file),
		cmocka_unit_test(a_stored_profile_is_shaped_like_its_stacks_and_keeps_its_totals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
