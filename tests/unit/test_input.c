#include "stored.h"

#include <zlib.h>

#include "profile/frames.h"

#define TYPES "\"sampleType\": [{\"type\": 1, \"unit\": 2}], "
#define STRINGS "\"stringTable\": [\"\", \"samples\", \"count\", \"f\"]"

static void assert_refused_bytes(const char *bytes, size_t size, const char *cause)
{
	struct profile *profile = NULL;

	assert_fails(input_parse(bytes, size, "in", &profile), cause);
	assert_null(profile);
}

static struct profile *through(struct profile *profile, enum format format)
{
	size_t size;
	AUTO_FREE char *bytes = render(profile, format, false, &size);

	return parsed_bytes(bytes, size);
}

static void assert_written_alike(struct profile *left, struct profile *right, enum format format)
{
	AUTO_FREE char *left_text = render(left, format, false, NULL);
	AUTO_FREE char *right_text = render(right, format, false, NULL);

	assert_string_equal(left_text, right_text);
}

static void random_profiles_survive_round_trips(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct profile *stored = through(random_profile(seed), FORMAT_PPROF);

		assert_written_alike(through(through(stored, FORMAT_JSON), FORMAT_PPROF),
				     random_profile(seed), FORMAT_JSON);
		assert_written_alike(through(random_profile(seed), FORMAT_FOLDED),
				     random_profile(seed), FORMAT_FOLDED);
	}
}

static void every_field_of_json_is_kept(void **state)
{
	static const char text[] =
		"{\n \"sampleType\": [\n  {\"type\":\"1\",\"unit\":\"2\"}\n ],\n"
		" \"comment\": [\n  \"3\"\n ],\n"
		" \"dropFrames\": \"3\",\n \"keepFrames\": \"2\",\n"
		" \"timeNanos\": \"1700000000000000001\",\n \"durationNanos\": \"5\",\n"
		" \"periodType\": {\"type\":\"2\",\"unit\":\"1\"},\n \"period\": \"7\",\n"
		" \"defaultSampleType\": \"1\",\n \"docUrl\": \"3\",\n"
		" \"sample\": [\n  {\"locationId\":[\"2\",\"1\"],"
		"\"value\":[\"-9223372036854775808\"],\"label\":[{\"key\":\"1\",\"str\":\"3\"},"
		"{\"key\":\"2\",\"num\":\"-4\",\"numUnit\":\"3\"}]}\n ],\n"
		" \"mapping\": [\n  {\"id\":\"1\",\"memoryStart\":\"1\","
		"\"memoryLimit\":\"18446744073709551615\",\"fileOffset\":\"3\",\"filename\":\"3\","
		"\"buildId\":\"2\",\"hasFunctions\":true,\"hasFilenames\":true,"
		"\"hasLineNumbers\":true,\"hasInlineFrames\":true}\n ],\n"
		" \"location\": [\n  {\"id\":\"1\",\"mappingId\":\"1\",\"address\":\"9\",\"line\":"
		"[{\"functionId\":\"1\",\"line\":\"4\",\"column\":\"2\"}],\"isFolded\":true},\n"
		"  {\"id\":\"2\"}\n ],\n"
		" \"function\": [\n  {\"id\":\"1\",\"name\":\"3\",\"systemName\":\"3\","
		"\"filename\":\"2\",\"startLine\":\"1\"}\n ],\n"
		" \"stringTable\": [\n  \"\",\n  \"a\",\n  \"b\",\n  \"\\u00E9\\n\"\n ]\n}\n";
	char *written = render(through(parsed(text), FORMAT_PPROF), FORMAT_JSON, false, NULL);

	(void)state;
	assert_string_equal(written, text);
	free(written);
}

static void json_may_be_spelled_in_other_ways(void **state)
{
	(void)state;
	assert_folded(
		parsed("\xef\xbb\xbf\r\n{\"sample_type\": [{\"type\": 1, \"unit\": \"2\"}],"
		       "\"period\": null, \"sample\": [{\"location_id\": [70], \"value\": [1e3]}],"
		       "\"location\": [{\"id\": 70, \"mappingId\": 5, \"line\": [{\"functionId\": "
		       "9}]}], \"function\": [{\"id\": 9, \"name\": 3}],"
		       "\"string_table\": [\"\", \"samples\", \"count\", \"a\\u0000b\"]}"),
		"a\\x00b 1000\n");
}

static void a_nul_does_not_cut_a_pprof_string(void **state)
{
	static const char message[] = "\x0a\x02\x08\x01\x32\x00\x32\x03x\x00y";
	struct profile *profile = parsed_bytes(message, sizeof(message) - 1);

	(void)state;
	assert_string_equal(profile_string(profile, profile->sample_types.items[0].type),
			    "x\\x00y");
	profile_free(profile);
}

static void folded_frames_get_their_parts_back(void **state)
{
	static const struct {
		enum frame_kind kind;
		const char *name, *file, *module;
		uint32_t line;
	} expected[] = {
		{ FRAME_KERNEL, "vfs_read", "", "", 0 },
		{ FRAME_NATIVE, "libz.so.1+0x3a", "", "libz.so.1", 0 },
		{ FRAME_NATIVE, "f (int, char)", "", "", 0 },
		{ FRAME_NATIVE, "g(int)", "", "libz.so.1", 0 },
		{ FRAME_NATIVE, "std::sort", "/inc/algorithm", "", 5 },
		{ FRAME_PYTHON, "Job.run", "/a (b)/c.py", "", 7 },
		{ FRAME_PYTHON, "<module>", "/bin/tool", "", 1 },
		{ FRAME_MARKER, "[gc]", "", "", 0 },
	};
	struct profile *profile =
		parsed("[gc];<module> (/bin/tool:1);Job.run (/a (b)/c.py:7);"
		       "std::sort (/inc/algorithm:5);g(int) (libz.so.1);f (int, char);"
		       "libz.so.1+0x3a;vfs_read_[k] 1\n");
	struct profile_frames frames;

	(void)state;
	assert_ok(profile_frames_init(&frames, profile));
	assert_int_equal(frames.all.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct frame *frame = &frames.all.items[ARRAY_SIZE(expected) - 1 - i];

		assert_string_equal(frame->name, expected[i].name);
		assert_int_equal(frame->kind, expected[i].kind);
		assert_string_equal(frame->file, expected[i].file);
		assert_string_equal(frame->module ? frame->module->path : "", expected[i].module);
		assert_int_equal(frame->line, expected[i].line);
	}
	profile_frames_clear(&frames);
	profile_free(profile);
}

static void folded_text_may_be_untidy(void **state)
{
	static const char utf16[] = "\xff\xfe"
				    "a\0;\0\xe9\0 \0"
				    "2\0\r\0\n\0";

	(void)state;
	assert_folded(
		parsed("\xef\xbb\xbf# run 2\r\n\r\n  {main}; b \t3 \r{main};b 4.0\n 5\nx;;y 1"),
		"[no frames] 5\nx;[unknown];y 1\n{main};b 7\n");
	assert_folded(parsed_bytes(utf16, sizeof(utf16) - 1), "a;\u00e9 2\n");
	assert_folded(parsed("worker 1 5\nworker 2 7\n"), "worker_1 5\nworker_2 7\n");
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "in is empty" },
		{ "a 1\r\n\r\na;b\r\n", "in, line 3: it ends in 'a;b'" },
		{ "a 1.5\n", "'1.5', which is not a whole count" },
		{ "a 1.000\n", "'1.000'" },
		{ "a 9223372036854775808\n", "not a whole count" },
		{ "a 9223372036854775807\na 1\n", "line 2: a stack's total does not fit" },
		{ "a;b 3 0\na;c 1 2\n", "two counts" },
		{ "{}", "no sample types" },
		{ "[{}]", "expected a JSON object" },
		{ "{\"version\": 1}", "has no field 'version'" },
		{ "{\n\"period\": 1,\n", "JSON is damaged at line 3" },
		{ "{\"a\": [[[[[[[[[[[[[[[[[", "nests deeper than the limit of 16" },
		{ "{\"sample\": [{}, {\"value\": [\"1x\"]}]}",
		  "sample[1]: value[0]: expected a whole" },
		{ "{\"period\": \"9223372036854775808\"}", "period: expected" },
		{ "{\"period\": 1.5}", "period: expected" },
		{ "{\"mapping\": [{\"id\": -1}]}", "id: expected" },
		{ "{\"mapping\": [{\"id\": \"-1\"}]}", "id: expected" },
		{ "{\"sample\": {}}", "expected an array" },
		{ "{" TYPES "\"stringTable\": [\"x\", \"\", \"\"]}", "string 0 is not empty" },
		{ "{" TYPES "\"stringTable\": [\"\"]}", "string 1 is missing" },
		{ "{" TYPES "\"sample\": [{}], " STRINGS "}", "sample 1 does not have one value" },
		{ "{" TYPES "\"sample\": [{\"locationId\": [4], \"value\": [1]}], " STRINGS "}",
		  "location 4 is missing" },
		{ "{" TYPES "\"location\": [{\"id\": 1, \"line\": [{}]}], " STRINGS "}",
		  "function 0 is missing" },
		{ "{" TYPES "\"function\": [{\"id\": 1}, {\"id\": 1}], " STRINGS "}",
		  "function 1 is there twice" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused_bytes(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void a_gzip_file_that_is_cut_or_changed_is_refused(void **state)
{
	size_t size;
	char *bytes = render(random_profile(1), FORMAT_PPROF, false, &size);

	(void)state;
	for (size_t length = 2; length < size; length++)
		assert_refused_bytes(bytes, length, "gzip data is damaged");
	assert_refused_bytes(bytes, size + 1, "other bytes follow");
	bytes[size / 2] ^= 1;
	assert_refused_bytes(bytes, size, "gzip data is damaged");
	free(bytes);
}

static size_t gunzip(const char *bytes, size_t size, char *plain, size_t room)
{
	z_stream gzip = { .next_in = (uint8_t *)bytes,
			  .avail_in = (uInt)size,
			  .next_out = (uint8_t *)plain,
			  .avail_out = (uInt)room };

	assert_int_equal(inflateInit2(&gzip, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
	inflateEnd(&gzip);
	return gzip.total_out;
}

/* The sanitizers judge what is accepted, as it is written again. */
static void changed_bytes_are_read_safely_or_refused(void **state)
{
	static const enum format formats[] = { FORMAT_PPROF, FORMAT_JSON, FORMAT_FOLDED,
					       FORMAT_TEXT };
	static char plain[1 << 16];
	size_t refused = 0;
	const unsigned rounds = 5 * SEEDS;

	(void)state;
	for (unsigned round = 0; round < rounds; round++) {
		unsigned seed = round;
		size_t size;
		AUTO_FREE char *bytes =
			render(random_profile(seed), formats[round % 3], false, &size);
		struct profile *profile;

		if (round % 3)
			memcpy(plain, bytes, size);
		else
			size = gunzip(bytes, size, plain, sizeof(plain));
		for (size_t changes = 1 + below(&seed, 3); changes; changes--)
			plain[below(&seed, size)] ^= (char)(1 << below(&seed, 8));

		struct error *error = input_parse(plain, size, "in", &profile);
		refused += error != NULL;
		if (!error)
			free(render(profile, PICK(&seed, formats), false, NULL));
		error_free(error);
	}
	assert_in_range(refused, rounds / 10, rounds - rounds / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_profiles_survive_round_trips),
		cmocka_unit_test(every_field_of_json_is_kept),
		cmocka_unit_test(json_may_be_spelled_in_other_ways),
		cmocka_unit_test(a_nul_does_not_cut_a_pprof_string),
		cmocka_unit_test(folded_frames_get_their_parts_back),
		cmocka_unit_test(folded_text_may_be_untidy),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_gzip_file_that_is_cut_or_changed_is_refused),
		cmocka_unit_test(changed_bytes_are_read_safely_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
