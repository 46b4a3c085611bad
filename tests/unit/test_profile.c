#include "profiles.h"

#include <errno.h>

#include "profile/frames.h"

static size_t read_first_stack(const struct profile *profile, const struct profile_frames *view,
			       struct frame *frames)
{
	const struct profile_sample *sample = table_first(&profile->samples);
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);
	size_t total = 0;

	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(view, stack[depth], &count);

		memcpy(frames + total, view->all.items + first, count * sizeof(*frames));
		total += count;
	}
	return total;
}

static void equal_samples_add_up_whatever_the_order_of_labels(void **state)
{
	struct profile *profile = new_cpu_profile();
	const struct frame frame = PYTHON("f", "a.py", 1);
	const struct label labels[] = { { "tid", NULL, 7 },
					{ "thread", "x", 0 },
					{ "tid", NULL, 7 } };

	(void)state;
	add_labelled(profile, 2, &frame, 1, labels, 2);
	add_labelled(profile, 3, &frame, 1, labels + 1, 2);
	add_labelled(profile, 4, &frame, 1, labels, 1);

	const struct profile_sample *sample = table_first(&profile->samples);
	assert_int_equal(table_count(&profile->samples), 2);
	assert_int_equal(pool_count(&profile->stacks), 1);
	assert_int_equal(sample->values[0], 5);
	assert_int_equal(sample->values[1], 5 * PERIOD_NS);
	profile_free(profile);
}

static void an_overflow_is_refused_and_changes_nothing(void **state)
{
	struct profile *profile = new_cpu_profile();
	const int64_t values[] = { 1, INT64_MAX };

	(void)state;
	assert_ok(profile_add(profile, NULL, 0, NULL, 0, values));

	struct error *error = profile_add(profile, NULL, 0, NULL, 0, values);
	const struct profile_sample *sample = table_first(&profile->samples);
	assert_non_null(error);
	assert_int_equal(error->code, EOVERFLOW);
	assert_int_equal(sample->values[0], 1);
	error_free(error);
	profile_free(profile);
}

static void frames_come_back_as_they_went_in(void **state)
{
	struct profile *profile = new_cpu_profile();
	struct frame frames[] = {
		MARKER("[truncated: exec]"),
		FRAME(FRAME_PYTHON, "Job.run", "job.py", .line = 7, .column = 3, .start_line = 5),
		NATIVE("outer(int)", &program, 0x1100),
		FRAME(FRAME_NATIVE, "inner", "a.h", .module = &program, .address = 0x1100,
		      .line = 9, .is_inlined = true),
		FRAME(FRAME_NATIVE, "libz.so.1+0x3a00", "", .module = &libz, .address = 0x3a04,
		      .is_unnamed = true),
		NATIVE("generated", NULL, 0x7000),
		KERNEL("do_syscall_64"),
	};
	struct frame back[ARRAY_SIZE(frames)] = { 0 };
	struct profile_frames view;

	(void)state;
	frames[1].short_name = "run";
	frames[2].system_name = "_Z5outeri";
	add_stack(profile, 1, frames, ARRAY_SIZE(frames));
	assert_int_equal(pool_count(&profile->locations), ARRAY_SIZE(frames) - 1);
	assert_ok(profile_frames_init(&view, profile));
	assert_int_equal(read_first_stack(profile, &view, back), ARRAY_SIZE(frames));
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		assert_int_equal(back[i].kind, frames[i].kind);
		assert_string_equal(back[i].name, frames[i].name);
		assert_string_equal(back[i].short_name, frames[i].short_name);
		assert_string_equal(back[i].system_name, frames[i].system_name);
		assert_string_equal(back[i].file, frames[i].file);
		assert_int_equal(back[i].address, frames[i].address);
		assert_int_equal(back[i].line, frames[i].line);
		assert_int_equal(back[i].column, frames[i].column);
		assert_int_equal(back[i].start_line, frames[i].start_line);
		assert_int_equal(back[i].is_inlined, frames[i].is_inlined);
		assert_int_equal(back[i].is_unnamed, frames[i].is_unnamed);
		assert_int_equal(!back[i].module, !frames[i].module);
	}
	assert_true(back[2].module->is_executable);
	assert_string_equal(back[4].module->build_id, "ab12");
	assert_int_equal(profile_intern_frames(profile, back, ARRAY_SIZE(back)), 1);
	profile_frames_clear(&view);
	profile_free(profile);
}

static void a_location_without_lines_is_named_by_its_offset(void **state)
{
	struct profile *profile = new_cpu_profile();
	const struct profile_mapping mapping = { .start = 0x7f0000,
						 .limit = 0x7f8000,
						 .file_offset = 0x2000,
						 .file = profile_intern_string(profile,
									       "/lib/libm.so") };
	const struct profile_location location = {
		.address = 0x7f0010, .mapping = profile_intern_mapping(profile, &mapping)
	};
	const struct profile_location unmapped = { .address = 0x99 };
	struct profile_frames view;

	(void)state;
	profile_intern_location(profile, &location);
	profile_intern_location(profile, &unmapped);
	assert_ok(profile_frames_init(&view, profile));
	assert_string_equal(view.all.items[0].name, "libm.so+0x2010");
	assert_true(view.all.items[0].is_unnamed);
	assert_string_equal(view.all.items[1].name, "[unknown]+0x99");
	profile_frames_clear(&view);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_samples_add_up_whatever_the_order_of_labels),
		cmocka_unit_test(an_overflow_is_refused_and_changes_nothing),
		cmocka_unit_test(frames_come_back_as_they_went_in),
		cmocka_unit_test(a_location_without_lines_is_named_by_its_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
