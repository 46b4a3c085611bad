#include <stdio.h>

#include "export/bytes.h"
#include "export/series.h"
#include "unit.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static struct profile *new_profile(void)
{
	struct profile_header header = { &(struct value_type){ "samples", "count" },
					 .sample_type_count = 1 };
	struct profile *profile = NULL;

	assert_ok(profile_new(&header, &profile));
	return profile;
}

static void add(struct profile *profile, const char *process, const char *unit,
		const char *container, int64_t count)
{
	struct frame frame = frame_named(FRAME_NATIVE, "main");
	struct label labels[] = { { "process", process, 0 },
				  { "unit", unit, 0 },
				  { "container", container, 0 } };

	assert_ok(profile_add(profile, &frame, 1, labels, ARRAY_SIZE(labels), &count));
}

static void names_services(void **state)
{
	static const char *const cases[][4] = {
		{ "python3", "web.service", CONTAINER, "0123456789ab" },
		{ "python3", "web.service", "", "web" },
		{ "python3", "worker@3.service", "", "worker" },
		{ "python3", "run-u17.service", "", "run-u17" },
		{ "python3", "user@1000.service", "", "python3" },
		{ "python3", "session-4.scope", "", "python3" },
		{ "kworker/3:1", "", "", "kworker" },
		{ "", "", "", "unknown_service" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *profile = new_profile();
		series_list list = { 0 };

		add(profile, cases[i][0], cases[i][1], cases[i][2], 1);
		assert_ok(series_sort(profile, &(struct service_naming){ 0 }, &list));
		assert_string_equal(list.items[0].service, cases[i][3]);
		assert_string_equal(list.items[0].workload[WORKLOAD_CONTAINER], cases[i][2]);
		series_clear(&list);
		profile_free(profile);
	}
}

/* The made-up names are those of make_unit_name() in systemd-run, and hcUnitName() in podman. */
static void a_workload_has_no_name_that_is_made_up_for_one_run(void **state)
{
	static const char *const cases[][2] = {
		{ "run-u17.service", "backup" },
		{ "run-p4211-i4511.service", "backup" },
		{ "run-r5b1f6c0a9d3e4f7081726354a0b1c2d3.service", "backup" },
		{ CONTAINER ".service", "backup" },
		{ CONTAINER "-startup-6c0a9d3e4f708172.service", "backup" },
		{ "session-4.scope", "backup" },
		{ "run-updates.service", "run-updates" },
		{ "run-redeaded.service", "run-redeaded" },
		{ "sshd@3-10.0.0.1:22-10.0.0.2:4711.service", "sshd" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct service_naming naming = { .source = SERVICE_FROM_WORKLOAD };
		struct profile *profile = new_profile();
		series_list list = { 0 };

		add(profile, "backup", cases[i][0], "", 1);
		assert_ok(series_sort(profile, &naming, &list));
		assert_string_equal(list.items[0].service, cases[i][1]);
		series_clear(&list);
		profile_free(profile);
	}
}

static void joins_the_lightest_and_loses_none(void **state)
{
	struct profile *profile = new_profile();
	series_list list = { 0 };
	char name[16];

	(void)state;
	for (int i = 1; i <= 1000; i++) {
		snprintf(name, sizeof(name), "job%d", i);
		add(profile, name, "", "", i);
	}
	assert_ok(series_sort(profile, &(struct service_naming){ 0 }, &list));
	assert_int_equal(list.count, MAX_SERIES);
	assert_string_equal(list.items[0].service, "job1000");
	assert_string_equal(list.items[MAX_SERIES - 1].service, "other");
	assert_int_equal(list.items[MAX_SERIES - 1].samples.count, 1000 - (MAX_SERIES - 1));
	series_clear(&list);
	profile_free(profile);
}

static void pads_base64(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" }, { "f", "Zg==" }, { "fo", "Zm8=" }, { "\xfb\xff\xfe", "+//+" }
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *text = bytes_to_base64(cases[i][0], strlen(cases[i][0]));

		assert_string_equal(text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_services),
		cmocka_unit_test(a_workload_has_no_name_that_is_made_up_for_one_run),
		cmocka_unit_test(joins_the_lightest_and_loses_none),
		cmocka_unit_test(pads_base64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
