#include "export/protocol.h"
#include "export/scrape.h"
#include "profile/labels.h"
#include "profiles.h"

#define SIZE_MARKER "[truncated: store size]"

static void add(struct profile *profile, int64_t samples, const char *unit, const char *process,
		const struct frame *frames, size_t count)
{
	const struct label labels[] = { { "unit", unit, 0 }, { "process", process, 0 } };

	add_labelled(profile, samples, frames, count, labels, ARRAY_SIZE(labels));
}

static bool has_function(const struct profile *profile, uint32_t stack, const char *name)
{
	size_t depth;
	const uint32_t *locations = profile_stack(profile, stack, &depth);

	for (size_t i = 0; i < depth; i++) {
		uint64_t id = profile_location(profile, locations[i])->lines[0].function;

		if (equals(profile_string(profile, profile_function(profile, (uint32_t)id)->name),
			   name))
			return true;
	}
	return false;
}

/* The number of a service's samples that are in a function, or in any if it is NULL. */
static int64_t sum(const struct profile *profile, const char *service, const char *function)
{
	int64_t total = 0;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		assert_int_equal(sample->values[1], sample->values[0] * PERIOD_NS);
		if (equals(label_text(profile, sample->labels, "service"), service) &&
		    (!function || has_function(profile, sample->stack, function)))
			total += sample->values[0];
	}
	return total;
}

/* Gives the size of the result. */
static size_t fit(struct profile **profile)
{
	struct bytes pprof;

	assert_ok(scrape_fit(profile, SCRAPE_FOR_PYROSCOPE, &(struct service_naming){ 0 }));
	assert_ok(bytes_from_profile(FORMAT_PPROF, *profile, NULL, &pprof));

	size_t size = bytes_unzipped_size(&pprof);
	free(pprof.data);
	assert_in_range(table_count(&(*profile)->samples), 1, 16000);
	assert_in_range(size, 1, 3 << 19);
	return size;
}

static void lines_go_before_any_function(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	for (int line = 1; line <= 17000; line++)
		add(profile, 1, "web.service", "python3",
		    &PYTHON(line % 2 ? "odd" : "even", "a.py", line), 1);
	fit(&profile);
	assert_int_equal(table_count(&profile->samples), 2);
	assert_int_equal(sum(profile, "web", "odd"), 8500);
	profile_free(profile);
}

static void what_stays_has_its_exact_sum(void **state)
{
	struct profile *profile = new_cpu_profile();
	char caller[16];
	char callee[16];

	(void)state;
	for (int i = 0; i < 20000; i++) {
		snprintf(caller, sizeof(caller), "caller%d", i / 200);
		snprintf(callee, sizeof(callee), "callee%d", i % 200);

		const struct frame frames[] = { PYTHON(caller, "a.py", 1),
						PYTHON(callee, "a.py", 1) };
		add(profile, i % 200 ? 1 : 50, "web.service", "python3", frames, 2);
	}
	add(profile, 1, "cron.service", "cron", &PYTHON("rare", "b.py", 1), 1);
	fit(&profile);
	assert_in_range(table_count(&profile->samples), 14000, 16000);
	assert_int_equal(sum(profile, "web", NULL), 100 * 249);
	assert_int_equal(sum(profile, "cron", NULL), 1);
	assert_int_equal(sum(profile, "web", "caller42"), 249);
	assert_int_equal(sum(profile, "web", "callee0"), 100 * 50);
	assert_in_range(sum(profile, "web", SIZE_MARKER), 4000, 6100);
	profile_free(profile);
}

static void long_names_and_deep_stacks_fit_too(void **state)
{
	struct profile *profile = new_cpu_profile();
	struct frame frames[1200];
	char name[1001];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = PYTHON(i + 1 < ARRAY_SIZE(frames) ? "descend" : "leaf", "a.py", 1);
	add(profile, 99, "web.service", "python3", frames, ARRAY_SIZE(frames));
	for (int i = 0; i < 2000; i++) {
		snprintf(name, sizeof(name), "%01000d", i);
		add(profile, 1, "web.service", "python3", &PYTHON(name, "a.py", 1), 1);
	}
	assert_true(fit(&profile) > 1200000);
	assert_int_equal(sum(profile, "web", NULL), 2099);
	assert_int_equal(sum(profile, "web", "leaf"), 99);
	assert_int_equal(sum(profile, "web", "[truncated: store depth]"), 99);
	profile_free(profile);
}

static void too_many_names_of_processes_are_left_out(void **state)
{
	struct profile *profile = new_cpu_profile();
	char name[16];

	(void)state;
	for (int i = 0; i < 17000; i++) {
		snprintf(name, sizeof(name), "job%d", i);
		add(profile, 1, "web.service", name, &PYTHON("work", "a.py", 1), 1);
	}
	fit(&profile);
	assert_int_equal(sum(profile, "web", "work"), 17000);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_go_before_any_function),
		cmocka_unit_test(what_stays_has_its_exact_sum),
		cmocka_unit_test(long_names_and_deep_stacks_fit_too),
		cmocka_unit_test(too_many_names_of_processes_are_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
