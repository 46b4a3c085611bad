#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"
#include "unit.h"

#define INPUTS "tests/fuzz/inputs"

static size_t replay(const struct fuzz_target *target)
{
	char pattern[64];
	glob_t paths = { 0 };

	snprintf(pattern, sizeof(pattern), INPUTS "/%s/*", target->name);
	glob(pattern, 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		AUTO_CLOSE int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		size_t size;
		AUTO_FREE char *bytes = read_all(fd, 1 << 20, &size);

		assert_non_null(bytes);
		/* Without spare room, so that reading past the end is noticed. */
		bytes = realloc(bytes, size);
		print_message("%s\n", paths.gl_pathv[i]);
		assert_true(target->run((const uint8_t *)bytes, size) ||
			    !ends_with(paths.gl_pathv[i], "/valid"));
	}

	size_t count = paths.gl_pathc;
	globfree(&paths);
	return count;
}

/* An input named `valid` shows that its target reaches the parser. Each of the others once showed a
 * fault, and the sanitizers and the targets' own checks are the judges. */
static void the_kept_inputs_are_survived(void **state)
{
	glob_t all;
	size_t replayed = 0;

	(void)state;
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
		replayed += replay(target);
	assert_int_equal(glob(INPUTS "/*/*", 0, NULL, &all), 0);
	assert_int_equal(replayed, all.gl_pathc);
	globfree(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kept_inputs_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
