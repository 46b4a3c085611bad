#include "unit.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/spelling.h"

#define REFUSED 12345 /* what the output held before, and must still hold */

struct reading {
	const char *text;
	uint64_t value;
};

static void check_reading(const struct reading *reading, struct error *error, uint64_t value)
{
	if (value != reading->value || (error != NULL) != (reading->value == REFUSED))
		fail_msg("'%s' gave %lu", reading->text, value);
	if (error) {
		assert_non_null(strstr(error->cause, reading->text));
		assert_non_null(error->cure);
	}
	error_free(error);
}

static void counts_are_plain_digits_within_bounds(void **state)
{
	static const struct reading readings[] = {
		{ "1", 1 },
		{ "1000", 1000 },
		{ "010", 10 },
		{ "0", REFUSED },
		{ "1001", REFUSED },
		{ "", REFUSED },
		{ "+5", REFUSED },
		{ "-5", REFUSED },
		{ " 5", REFUSED },
		{ "5 ", REFUSED },
		{ "0x5", REFUSED },
		{ "5.0", REFUSED },
		{ "18446744073709551621", REFUSED },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		uint64_t value = REFUSED;
		struct error *error = parse_count(readings[i].text, 1, 1000, &value);

		check_reading(&readings[i], error, value);
	}
}

static void sizes_count_in_powers_of_1024(void **state)
{
	static const struct reading readings[] = {
		{ "4096", 4096 },     { "4096B", 4096 },
		{ "4k", 4096 },       { "3MiB", 3145728 },
		{ "2G", 2147483648 }, { "4095", REFUSED },
		{ "3G", REFUSED },    { "K", REFUSED },
		{ "1.5M", REFUSED },  { "8T", REFUSED },
		{ "-8K", REFUSED },   { "17179869185G", REFUSED }, /* wraps around to 1G */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		uint64_t value = REFUSED;
		struct error *error = parse_size(readings[i].text, 4096, 1ULL << 31, &value);

		check_reading(&readings[i], error, value);
	}
}

static void durations_are_exact_and_positive(void **state)
{
	static const struct reading readings[] = {
		{ "5", 5000000000 },
		{ "2.5s", 2500000000 },
		{ ".3", 300000000 },
		{ "300ms", 300000000 },
		{ "0.001ms", 1000 },
		{ "10m", 600000000000 },
		{ "1.5h", 5400000000000 },
		{ "1d", 86400000000000 },
		{ "0", REFUSED },
		{ "0.0000000001", REFUSED },
		{ "", REFUSED },
		{ "s", REFUSED },
		{ ".", REFUSED },
		{ "-1", REFUSED },
		{ "1e3", REFUSED },
		{ "inf", REFUSED },
		{ "1,5", REFUSED },
		{ "1m30s", REFUSED },
		{ "99999999999999999999999ms", REFUSED },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		uint64_t value = REFUSED;
		struct error *error = parse_duration(readings[i].text, &value);

		check_reading(&readings[i], error, value);
	}
}

static void distance_counts_each_slip_once(void **state)
{
	static const struct {
		const char *left, *right;
		size_t distance;
	} pairs[] = {
		{ "", "", 0 },         { "", "rate", 4 },    { "RATE", "rate", 0 },
		{ "rtae", "rate", 1 }, { "rat", "rate", 1 }, { "kitten", "sitting", 3 },
	};
	char long_word[300] = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		assert_int_equal(spelling_distance(pairs[i].left, pairs[i].right),
				 pairs[i].distance);
		assert_int_equal(spelling_distance(pairs[i].right, pairs[i].left),
				 pairs[i].distance);
	}
	memset(long_word, 'x', sizeof(long_word) - 1);
	assert_int_equal(spelling_distance(long_word, "y"), 63);
}

static void only_a_near_word_is_suggested(void **state)
{
	static const char *const words[] = { "format", "frames", "duration", "rate" };
	static const char *const meant[][2] = {
		{ "fromat", "format" }, { "frame", "frames" }, { "dur", "duration" },
		{ "du", "none" },       { "colour", "none" },  { "", "none" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(meant); i++) {
		struct spelling spelling = { .typed = meant[i][0] };

		for (size_t j = 0; j < ARRAY_SIZE(words); j++)
			spelling_consider(&spelling, words[j]);
		assert_string_equal(spelling.best ?: "none", meant[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_plain_digits_within_bounds),
		cmocka_unit_test(sizes_count_in_powers_of_1024),
		cmocka_unit_test(durations_are_exact_and_positive),
		cmocka_unit_test(distance_counts_each_slip_once),
		cmocka_unit_test(only_a_near_word_is_suggested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
