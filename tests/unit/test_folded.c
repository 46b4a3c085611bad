#include "profiles.h"

static void assert_folded(struct profile *profile, const char *expected)
{
	AUTO_FREE char *text = render(profile, FORMAT_FOLDED, false, NULL);

	assert_string_equal(text, expected);
}

static void each_kind_has_its_spelling(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	ADD(profile, 3, MARKER("[truncated: exec]"), PYTHON("Job.run", "/srv/job.py", 7),
	    NATIVE("deflate", &libz, 1),
	    FRAME(FRAME_NATIVE, "fill", "z.c", .module = &libz, .line = 4),
	    NATIVE("libz.so.1+0x30", &libz, 0x30), KERNEL("schedule"));
	assert_folded(profile, "[truncated: exec];Job.run (/srv/job.py:7);deflate (libz.so.1);"
			       "fill (z.c:4);libz.so.1+0x30;schedule_[k] 3\n");
}

static void stacks_merge_across_labels_and_addresses(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	for (int i = 1; i <= 3; i++)
		add_labelled(profile, i, &NATIVE("f", &libz, i), 1,
			     &(struct label){ "tid", NULL, i }, 1);
	ADD(profile, 0, MARKER("[weightless]"));
	add_stack(profile, 2, NULL, 0);
	assert_folded(profile, "[no frames] 2\nf (libz.so.1) 6\n");
}

static void stacks_are_in_byte_order(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	ADD(profile, 1, MARKER("ab"));
	ADD(profile, 2, MARKER("a"), MARKER("z"));
	ADD(profile, 3, MARKER("a.b"));
	ADD(profile, 4, MARKER("a"));
	assert_folded(profile, "a 4\na.b 3\na;z 2\nab 1\n");
}

static void hostile_names_stay_one_frame(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	ADD(profile, 1, PYTHON("#a;b\n\033[2J", "x;\r\xff.py", 2), NATIVE("worker 3.5", NULL, 0));
	assert_folded(profile, "_#a:b\\n\\x1b[2J (x:\\r\\xff.py:2);worker_3.5 1\n");
}

static void a_long_name_keeps_its_characters(void **state)
{
	struct profile *profile = new_cpu_profile();
	char name[4096];
	char *end = name;

	(void)state;
	for (int i = 0; i < 1000; i++)
		end = stpcpy(end, "🐍");
	ADD(profile, 1, MARKER(name));
	stpcpy(end, " 1\n");
	assert_folded(profile, name);
}

static void no_samples_give_no_lines(void **state)
{
	(void)state;
	assert_folded(new_cpu_profile(), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_has_its_spelling),
		cmocka_unit_test(stacks_merge_across_labels_and_addresses),
		cmocka_unit_test(stacks_are_in_byte_order),
		cmocka_unit_test(hostile_names_stay_one_frame),
		cmocka_unit_test(a_long_name_keeps_its_characters),
		cmocka_unit_test(no_samples_give_no_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
