#include "profiles.h"

#include <sched.h>

#include "base/clock.h"
#include "export/history/upkeep.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)
#define FIRST_START_NS (INT64_C(1700000000) * (int64_t)NS_PER_SECOND)
#define SUMMARIES ".stacktap-20231114T22.summaries"

static const char *name_of(char name[MAX_ARCHIVE_NAME], int position)
{
	return archive_name(name, FIRST_START_NS + position * (int64_t)NS_PER_SECOND);
}

static void enter_archive(char *template, int file_count)
{
	struct profile *profile = new_cpu_profile();
	char name[MAX_ARCHIVE_NAME];
	size_t size;

	assert_int_equal(chdir(mkdtemp(template)), 0);
	ADD(profile, 1, PYTHON("work", "a.py", 1));

	AUTO_FREE char *bytes = render(profile, FORMAT_PPROF, false, &size);
	for (int i = 0; i < file_count; i++) {
		FILE *file = fopen(name_of(name, i), "we");

		assert_int_equal(fwrite(bytes, 1, size, file), size);
		assert_int_equal(fclose(file), 0);
	}
}

static void remove_archive(const char *directory, int file_count)
{
	char name[MAX_ARCHIVE_NAME];

	assert_int_equal(unlink(SUMMARIES), 0);
	for (int i = 0; i < file_count; i++)
		assert_int_equal(unlink(name_of(name, i)), 0);
	assert_int_equal(rmdir(directory), 0);
}

static void files_are_summarized_unasked_once_that_is_due(void **state)
{
	char directory[] = "/tmp/stacktap-upkeep-XXXXXX";
	const struct archive_options archive = { .path = directory };
	struct upkeep upkeep = { 0 };
	struct errands *errands;

	(void)state;
	enter_archive(directory, 1);
	assert_ok(errands_new(&archive, SERVICE_FROM_ID, &errands));
	upkeep_tend(&upkeep, errands);
	assert_true(upkeep.due_at > monotonic_ns());
	upkeep.due_at = 1;
	upkeep_tend(&upkeep, errands);
	for (uint64_t deadline = monotonic_ns() + PATIENCE_NS; !errands_cpu_ns(errands);
	     sched_yield())
		assert_true(monotonic_ns() < deadline);
	errands_close(errands);
	errands_release(errands);
	remove_archive(directory, 1);
}

static struct error *count_unread(void *count, const struct surveyed_file *file)
{
	*(int *)count += file->is_unread;
	return NULL;
}

/* The newest file is a link, which is tried anew in each survey and never gets a summary. */
static void each_survey_gets_further_however_small_its_budget(void **state)
{
	char directory[] = "/tmp/stacktap-upkeep-XXXXXX";
	char name[MAX_ARCHIVE_NAME];
	struct summary_cache cache = { .lock = PTHREAD_MUTEX_INITIALIZER };
	const _Atomic bool is_cancelled = false;
	struct history_source source = { .cache = &cache, .is_cancelled = &is_cancelled };

	(void)state;
	enter_archive(directory, 3);
	assert_int_equal(symlink("elsewhere", name_of(name, 3)), 0);
	assert_ok(archive_list(directory, &source.listing));
	for (int left = 2; left >= 0; left--) {
		int unread = 0;

		assert_ok(survey_run(&source,
				     &(struct survey){ TIME_RANGE_ALL, 1, count_unread, &unread }));
		assert_int_equal(unread, left);
	}
	archive_listing_clear(&source.listing);
	remove_archive(directory, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_summarized_unasked_once_that_is_due),
		cmocka_unit_test(each_survey_gets_further_however_small_its_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
