#include "profiles.h"

#include <profile.pb-c.h>
#include <zlib.h>

#include "profile/model.h"

#define MAX_UNPACKED (8 << 20)

typedef Perftools__Profiles__Profile WireProfile;

/* Consumes the profile. */
static WireProfile *decode(struct profile *profile)
{
	size_t size;
	AUTO_FREE char *gzipped = render(profile, FORMAT_PPROF, false, &size);
	AUTO_FREE uint8_t *bytes = malloc(MAX_UNPACKED);
	z_stream gzip = { .next_in = (Bytef *)gzipped,
			  .avail_in = (uInt)size,
			  .next_out = bytes,
			  .avail_out = MAX_UNPACKED };

	assert_int_equal(inflateInit2(&gzip, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
	assert_int_equal(gzip.avail_in, 0);
	inflateEnd(&gzip);

	WireProfile *wire = perftools__profiles__profile__unpack(NULL, gzip.total_out, bytes);
	assert_non_null(wire);
	assert_string_equal(wire->string_table[0], "");
	for (size_t i = 0; i < wire->n_mapping; i++)
		assert_int_equal(wire->mapping[i]->id, i + 1);
	for (size_t i = 0; i < wire->n_location; i++)
		assert_int_equal(wire->location[i]->id, i + 1);
	for (size_t i = 0; i < wire->n_function; i++)
		assert_int_equal(wire->function[i]->id, i + 1);
	return wire;
}

static void release(WireProfile *wire)
{
	perftools__profiles__profile__free_unpacked(wire, NULL);
}

/* `depth` and `line` count from the innermost. */
static Perftools__Profiles__Location *location_at(const WireProfile *wire, size_t depth)
{
	return wire->location[wire->sample[0]->location_id[depth] - 1];
}

static Perftools__Profiles__Function *function_at(const WireProfile *wire, size_t depth,
						  size_t line)
{
	return wire->function[location_at(wire, depth)->line[line]->function_id - 1];
}

static void a_profile_without_samples_keeps_its_header(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	assert_ok(profile_add_comment(profile, "note"));

	WireProfile *wire = decode(profile);
	assert_int_equal(wire->n_sample, 0);
	assert_int_equal(wire->n_sample_type, 2);
	assert_string_equal(wire->string_table[wire->sample_type[0]->unit], "count");
	assert_string_equal(wire->string_table[wire->default_sample_type], "cpu");
	assert_string_equal(wire->string_table[wire->period_type->unit], "nanoseconds");
	assert_string_equal(wire->string_table[wire->comment[0]], "note");
	assert_int_equal(wire->period, PERIOD_NS);
	assert_int_equal(wire->time_nanos, 1700000000000000000);
	assert_int_equal(wire->duration_nanos, 2000000000);
	release(wire);
}

static void mappings_tell_kinds_and_the_program_is_first(void **state)
{
	const char *const files[] = { "[kernel]", "/lib/libz.so.1", "[python]", "/bin/app",
				      "[marker]" };
	const struct frame_module ext4 = { .path = "ext4", .build_id = "" };
	struct profile *profile = new_cpu_profile();

	(void)state;
	ADD(profile, 1, MARKER("[lost]"), NATIVE("main", &program, 0x1100), PYTHON("f", "a.py", 1),
	    NATIVE("deflate", &libz, 0x3100),
	    FRAME(FRAME_KERNEL, "ext4_sync", "", .module = &ext4, .address = 0xffffffffc0001000));

	WireProfile *wire = decode(profile);
	assert_string_equal(wire->string_table[wire->mapping[0]->filename], "/bin/app");
	assert_string_equal(wire->string_table[wire->mapping[0]->build_id], "cd34");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		size_t mapping = location_at(wire, i)->mapping_id - 1;

		assert_string_equal(wire->string_table[wire->mapping[mapping]->filename], files[i]);
		assert_true(wire->mapping[mapping]->has_functions);
	}
	assert_string_equal(wire->string_table[function_at(wire, 0, 0)->filename], "ext4");
	assert_int_equal(location_at(wire, 0)->address, 0);
	release(wire);
}

static void inlined_frames_share_a_location_innermost_first(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	ADD(profile, 1, NATIVE("outer", &libz, 0x3100),
	    FRAME(FRAME_NATIVE, "inner", "", .module = &libz, .address = 0x3100,
		  .is_inlined = true),
	    FRAME(FRAME_NATIVE, "orphan", "", .module = &libz, .address = 0x3200,
		  .is_inlined = true));

	WireProfile *wire = decode(profile);
	assert_int_equal(wire->sample[0]->n_location_id, 2);
	assert_string_equal(wire->string_table[function_at(wire, 0, 0)->name], "orphan");
	assert_string_equal(wire->string_table[function_at(wire, 1, 0)->name], "inner");
	assert_string_equal(wire->string_table[function_at(wire, 1, 1)->name], "outer");
	release(wire);
}

static void names_are_real_valid_and_safe_from_trimming(void **state)
{
	struct profile *profile = new_cpu_profile();
	struct frame frames[] = { PYTHON("<module>", "\xff.py", 1), PYTHON("a;b\n\033 3", "", 1),
				  NATIVE("", NULL, 1) };

	(void)state;
	frames[0].system_name = "<module>";
	add_stack(profile, 1, frames, ARRAY_SIZE(frames));

	WireProfile *wire = decode(profile);
	assert_string_equal(wire->string_table[function_at(wire, 0, 0)->name], "[unknown]");
	assert_string_equal(wire->string_table[function_at(wire, 1, 0)->name], "a;b\n\033 3");
	assert_string_equal(wire->string_table[function_at(wire, 2, 0)->filename], "\\xff.py");
	assert_int_equal(function_at(wire, 2, 0)->system_name, 0);
	release(wire);
}

static void a_label_of_zero_has_a_unit_and_an_empty_one_is_left_out(void **state)
{
	const struct label labels[] = { { "pid", NULL, 0 }, { "thread", "", 0 } };
	struct profile *profile = new_cpu_profile();

	(void)state;
	add_labelled(profile, 1, NULL, 0, labels, ARRAY_SIZE(labels));

	WireProfile *wire = decode(profile);
	assert_int_equal(wire->sample[0]->n_label, 1);
	assert_string_equal(wire->string_table[wire->sample[0]->label[0]->num_unit], "pid");
	release(wire);
}

static void what_only_other_producers_write_is_kept(void **state)
{
	struct profile *profile = new_cpu_profile();
	const struct profile_mapping mapping = { .flags = MAPPING_HAS_INLINE_FRAMES };
	const struct profile_location location = { .address = 5,
						   .is_folded = true,
						   .mapping = profile_intern_mapping(profile,
										     &mapping) };
	struct profile_label label = { .key = profile_intern_string(profile, "size"),
				       .unit = profile_intern_string(profile, "bytes"),
				       .number = -4 };
	uint32_t id = profile_intern_location(profile, &location);

	(void)state;
	profile->drop_frames = profile_intern_string(profile, "drop");
	profile->keep_frames = profile_intern_string(profile, "keep");
	profile->doc_url = profile_intern_string(profile, "https://example.org");
	assert_ok(profile_add_sample(profile, profile_intern_stack(profile, &id, 1),
				     profile_intern_labels(profile, &label, 1),
				     (int64_t[]){ -1, 2 }));

	WireProfile *wire = decode(profile);
	assert_string_equal(wire->string_table[wire->drop_frames], "drop");
	assert_string_equal(wire->string_table[wire->keep_frames], "keep");
	assert_string_equal(wire->string_table[wire->doc_url], "https://example.org");
	assert_string_equal(wire->string_table[wire->sample[0]->label[0]->num_unit], "bytes");
	assert_int_equal(wire->sample[0]->value[0], -1);
	assert_true(wire->mapping[0]->has_inline_frames && !wire->mapping[0]->has_functions);
	assert_true(wire->location[0]->is_folded);
	assert_int_equal(wire->location[0]->n_line, 0);
	release(wire);
}

static void a_profile_of_many_chunks_is_whole(void **state)
{
	struct profile *profile = new_cpu_profile();

	(void)state;
	for (uint32_t i = 1; i <= 20000; i++)
		ADD(profile, i, PYTHON("f", "a.py", i));

	WireProfile *wire = decode(profile);
	assert_int_equal(wire->n_sample, 20000);
	assert_int_equal(wire->n_function, 1);
	for (size_t i = 0; i < wire->n_sample; i++)
		assert_int_equal(wire->location[wire->sample[i]->location_id[0] - 1]->line[0]->line,
				 wire->sample[i]->value[0]);
	release(wire);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_profile_without_samples_keeps_its_header),
		cmocka_unit_test(mappings_tell_kinds_and_the_program_is_first),
		cmocka_unit_test(inlined_frames_share_a_location_innermost_first),
		cmocka_unit_test(names_are_real_valid_and_safe_from_trimming),
		cmocka_unit_test(a_label_of_zero_has_a_unit_and_an_empty_one_is_left_out),
		cmocka_unit_test(what_only_other_producers_write_is_kept),
		cmocka_unit_test(a_profile_of_many_chunks_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
