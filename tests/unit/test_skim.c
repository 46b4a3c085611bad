#include "profiles.h"

#include <errno.h>

#include "format/pprof/skim.h"
#include "profile/labels.h"

/* As another producer may write it: ids that are not positions, lists that are not packed, a label
 * before the values, and fields that are unknown. */
static const char foreign[] = "\x32\x00\x32\x01n\x32\x01u\x32\x04main\x32\x04work\x32\x03pid"
			      "\x0a\x04\x08\x01\x10\x02"
			      "\x12\x0c\x1a\x04\x08\x05\x18\x07\x08\x09\x08\x01\x10\x03"
			      "\x12\x04\x08\x01\x10\x04"
			      "\x22\x06\x08\x09\x22\x02\x08\x20"
			      "\x22\x06\x22\x02\x08\x02\x08\x01"
			      "\x2a\x04\x08\x02\x10\x03\x2a\x04\x08\x20\x10\x04"
			      "\xa5\x01zzzz\xa1\x01zzzzzzzz";

/* The samples whose bits are set, as folded stacks. */
static char *fold_chosen(struct skim *skim, unsigned int mask)
{
	struct profile *profile = NULL;

	for (size_t i = 0; i < skim->samples.count; i++)
		skim->samples.items[i].is_chosen = mask >> i & 1;
	assert_ok(skim_take_chosen(skim, &profile));
	skim_clear(skim);
	return render(profile, FORMAT_FOLDED, false, NULL);
}

static void any_encoding_of_a_profile_is_skimmed(void **state)
{
	struct skim skim;

	(void)state;
	assert_ok(skim_open(&skim, foreign, sizeof(foreign) - 1));
	assert_int_equal(skim.samples.count, 2);
	assert_int_equal(label_number(skim.outline, skim.samples.items[0].labels, "pid"), 7);
	assert_null(label_find(skim.outline, skim.samples.items[1].labels, "pid"));
	assert_int_equal(skim.samples.items[1].values[0], 4);
	skim.samples.items[0].values[0] *= 10;

	AUTO_FREE char *text = fold_chosen(&skim, 1);
	assert_string_equal(text, "main;work 30\n");
}

static void what_is_not_chosen_leaves_no_trace(void **state)
{
	struct profile *profile = new_cpu_profile();
	struct profile *taken = NULL;
	struct skim skim;
	size_t size;

	(void)state;
	ADD(profile, 1, NATIVE("main", &program, 0x1100), NATIVE("deflate", &libz, 0x3100));
	ADD(profile, 2, NATIVE("main", &program, 0x1100), PYTHON("work", "a.py", 3));

	AUTO_FREE char *bytes = render(profile, FORMAT_PPROF, false, &size);
	assert_ok(skim_open(&skim, bytes, size));
	skim.samples.items[1].is_chosen = true;
	assert_ok(skim_take_chosen(&skim, &taken));
	skim_clear(&skim);

	AUTO_FREE char *text = render(taken, FORMAT_JSON, false, NULL);
	assert_contains(text, "a.py");
	assert_null(strstr(text, "deflate"));
	assert_null(strstr(text, "libz"));
}

static void a_file_with_any_byte_changed_or_cut_short_is_read_or_refused(void **state)
{
	size_t refused = 0;

	(void)state;
	for (size_t trial = 0; trial < 10 * (sizeof(foreign) - 1); trial++) {
		size_t at = trial / 10;
		size_t size = trial % 10 == 9 ? at : sizeof(foreign) - 1;
		AUTO_FREE uint8_t *bytes = memcpy(malloc(size + !size), foreign, size);
		struct profile *taken = NULL;
		struct skim skim;

		if (at < size)
			bytes[at] ^= (uint8_t)(trial % 10 == 8 ? 0xff : 1 << trial % 10);

		struct error *error = skim_open(&skim, bytes, size);
		vector_for_each(sample, &skim.samples)
			sample->is_chosen = true;
		error = error ?: skim_take_chosen(&skim, &taken);
		assert_true(error ? error->code == EBADMSG : taken != NULL);
		refused += error != NULL;
		error_free(error);
		profile_free(taken);
		skim_clear(&skim);
	}
	assert_true(refused > sizeof(foreign));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_encoding_of_a_profile_is_skimmed),
		cmocka_unit_test(what_is_not_chosen_leaves_no_trace),
		cmocka_unit_test(a_file_with_any_byte_changed_or_cut_short_is_read_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
