#include "stored.h"

#include "profile/compare.h"
#include "profile/merge.h"

#define OLD "main (/v1/a.py:1);parse (/v1/a.py:5) 30\nmain (/v1/a.py:1);send (/v1/a.py:9) 70\n"
#define NEW "main (/v2/a.py:1);parse (/v2/a.py:6) 120\nmain (/v2/a.py:1);send (/v2/a.py:9) 80\n"

static struct profile *compared(const char *now, const char *before)
{
	struct profile *profile = parsed(now);
	struct profile *base = parsed(before);

	assert_ok(profile_compare(profile, base));
	profile_free(base);
	return profile;
}

static void assert_report(struct profile *profile, bool by_share, const char *expected)
{
	const struct format_options options = { .by_share = by_share };
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_ok(format_write_profile(FORMAT_TEXT, profile, &options, stream));
	fclose(stream);
	assert_contains(text, expected);
	profile_free(profile);
}

static void merging_adds_up_samples_and_times(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct profile *into = random_profile(seed);
		struct profile *from = random_profile(seed + 1);
		struct profile *again = random_profile(seed);
		int64_t total = total_of(into, 1) + total_of(from, 1);

		from->time_ns = 5;
		assert_ok(profile_add_comment(from, "note"));
		assert_ok(profile_merge(into, from));
		assert_int_equal(total_of(into, 1), total);
		assert_int_equal(into->time_ns, 5);
		assert_int_equal(into->duration_ns, 2 * from->duration_ns);
		assert_int_equal(into->period, PERIOD_NS);

		size_t count = table_count(&into->samples);
		again->period++;
		assert_ok(profile_merge(into, again));
		assert_ok(profile_merge(into, from));
		assert_int_equal(total_of(into, 1), 2 * total);
		assert_int_equal(table_count(&into->samples), count);
		assert_int_equal(into->comments.count, 1);
		assert_int_equal(into->period, 0);
		profile_free(into);
		profile_free(from);
		profile_free(again);
	}
}

static void what_cannot_be_combined_is_refused(void **state)
{
	struct profile *counts = parsed("a 1");
	struct profile *times = random_profile(0);
	struct profile *empty = new_cpu_profile();
	struct profile *comparison = compared(NEW, OLD);

	(void)state;
	assert_fails(profile_merge(counts, times),
		     "are samples/count, cpu/nanoseconds, not samples/count");
	assert_fails(profile_compare(counts, times), "sample types");
	assert_fails(profile_compare(counts, comparison), "a comparison already");
	assert_fails(profile_compare(times, empty), "no samples");
	assert_folded(counts, "a 1\n");
	profile_free(times);
	profile_free(empty);
	profile_free(comparison);
}

static void assert_change(const char *new_text, const char *old_text, const char *rows[2])
{
	AUTO_FREE char *text = render(compared(new_text, old_text), FORMAT_TEXT, false, NULL);

	assert_contains(text, rows[0]);
	assert_contains(text, rows[1]);
}

static void files_of_one_name_are_told_apart(void **state)
{
	(void)state;
	assert_change("m (/t/m.py:1);index (/t/blog/views.py:4) 13\n",
		      "m (/t/m.py:1);index (/t/shop/views.py:4) 17\n",
		      (const char *[]){ "+13  python  index     /t/blog/views.py",
					"-17  python  index     /t/shop/views.py" });
	assert_change("m (/v2/m.py:1);index (/v2/blog/views.py:4) 13\n",
		      "m (/v1/m.py:1);index (/v1/shop/views.py:4) 17\n",
		      (const char *[]){ "+13  python  index     /v2/blog/views.py",
					"-17  python  index     /v1/shop/views.py" });
	assert_change("index (/v2/blog/views.py:4) 13\nindex (/v2/shop/views.py:4) 5\n",
		      "index (/v1/blog/views.py:4) 10\nindex (/v1/shop/views.py:4) 7\n",
		      (const char *[]){ " +3  python  index     /v2/blog/views.py",
					" -2  python  index     /v2/shop/views.py" });
	assert_change("m (/t/new/m.py:1) 13\nm (/t/new/m.py:1);f (/t/shared.py:1) 1\n",
		      "m (/t/old/m.py:1) 10\nm (/t/old/m.py:1);f (/t/shared.py:1) 2\n",
		      (const char *[]){ " +2  python  m         /t/new/m.py", " -1  python  f " });
}

static void functions_are_compared_across_directories(void **state)
{
	(void)state;
	assert_report(compared(NEW, OLD), false, "100 samples before, 200 samples now (+100.0%)\n");
	assert_report(compared(NEW, OLD), false,
		      "\nSlower\n"
		      "       Self     Before        Now      Total  Kind    Function  Where\n"
		      "        +90         30        120        +90  python  parse     /v2/a.py\n"
		      "        +10         70         80        +10  python  send      /v2/a.py\n");
	assert_report(compared(NEW, OLD), true,
		      "     +30.0%      30.0%      60.0%     +30.0%  python  parse     /v2/a.py\n"
		      "\nFaster\n"
		      "       Self     Before        Now      Total  Kind    Function  Where\n"
		      "     -30.0%      70.0%      40.0%     -30.0%  python  send      /v2/a.py\n");
	assert_report(compared(OLD, OLD), false, "\nNo function changed.\n");
}

static void namesakes_are_not_guessed_to_be_one(void **state)
{
	(void)state;
	assert_report(compared("f (/c/a.py:1) 5", "f (/a/a.py:1) 1\nf (/b/a.py:1) 2"), false,
		      "+5          0          5         +5  python  f         /c/a.py\n");
}

static void sides_can_be_given_equal_totals(void **state)
{
	struct profile *profile = compared("a 1\nb 1\nc 1", "a 10");

	(void)state;
	assert_folded(compared("a 1\nb 2", "a 3\nc 4"), "a 3 1\nb 0 2\nc 4 0\n");
	profile_equalize_sides(profile);
	assert_folded(profile, "a 10 3\nb 0 4\nc 0 3\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_adds_up_samples_and_times),
		cmocka_unit_test(what_cannot_be_combined_is_refused),
		cmocka_unit_test(files_of_one_name_are_told_apart),
		cmocka_unit_test(functions_are_compared_across_directories),
		cmocka_unit_test(namesakes_are_not_guessed_to_be_one),
		cmocka_unit_test(sides_can_be_given_equal_totals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
