#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"
#include "unit.h"

#define KEPT_INPUTS "tests/fuzz/inputs"
#define MAX_INPUT_BYTES (16 << 20)

/* In the build folder: see mk/fuzz.mk. */
static char made_inputs[PATH_MAX];

static bool replay(const struct fuzz_target *target, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size;
	AUTO_FREE char *bytes = read_all(fd, MAX_INPUT_BYTES, &size);

	print_message("%s\n", path);
	assert_non_null(bytes);
	/* Without spare room, so that reading past the end is noticed. */
	bytes = realloc(bytes, size);
	return target->run((const uint8_t *)bytes, size);
}

/* Adds the paths that match FOLDER/TARGET/NAME. */
static void find(const char *folder, const char *target, const char *name, glob_t *paths)
{
	AUTO_FREE char *pattern = NULL;

	assert_true(asprintf(&pattern, "%s/%s/%s", folder, target, name) > 0);
	glob(pattern, paths->gl_pathc ? GLOB_APPEND : 0, NULL, paths);
}

static void every_target_has_an_input_that_reaches_its_parser(void **state)
{
	(void)state;
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		glob_t paths = { 0 };

		find(KEPT_INPUTS, target->name, "valid", &paths);
		find(made_inputs, target->name, "valid", &paths);
		if (paths.gl_pathc != 1)
			fail_msg("%s needs one input named `valid`", target->name);
		assert_true(replay(target, paths.gl_pathv[0]));
		globfree(&paths);
	}
}

/* Each once showed a fault. The sanitizers and the targets' own checks are the judges. */
static void the_kept_inputs_are_survived(void **state)
{
	glob_t all = { 0 };
	size_t replayed = 0;

	(void)state;
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		glob_t paths = { 0 };

		find(KEPT_INPUTS, target->name, "*", &paths);
		for (size_t i = 0; i < paths.gl_pathc; i++, replayed++)
			replay(target, paths.gl_pathv[i]);
		globfree(&paths);
	}
	find(KEPT_INPUTS, "*", "*", &all);
	assert_int_equal(replayed, all.gl_pathc);
	globfree(&all);
}

int main(int count, char **words)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_target_has_an_input_that_reaches_its_parser),
		cmocka_unit_test(the_kept_inputs_are_survived),
	};

	(void)count;
	snprintf(made_inputs, sizeof(made_inputs), "%s/../fuzz/made", dirname(words[0]));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
