/* The expected moments are from GNU date, as in `TZ=Europe/Berlin date -d '2026-01-31 14:05' +%s`.
 */

#include "unit.h"

#include "base/clock.h"
#include "base/moment.h"

#define SECOND ((int64_t)NS_PER_SECOND)
#define MINUTE 60
#define HOUR 3600
#define DAY 86400

/* Rules in place of names, so that no zone files are needed. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"

#define AT_1405 1769864700 /* Saturday 2026-01-31, in Berlin */
#define MIDNIGHT (AT_1405 - 14 * HOUR - 5 * MINUTE)
#define NOW (AT_1405 + HOUR)

static int use_berlin(void **state)
{
	(void)state;
	return setenv("TZ", BERLIN, true);
}

static struct error *parse_start(const char *text, int64_t now, int64_t *out)
{
	const struct typed_range typed = { text, .since_name = "--since", .now = now };
	struct time_range range = { 0 };
	struct error *error = time_range_parse(&typed, &range);

	*out = range.since;
	return error;
}

static void reads_what_people_type(void **state)
{
	static const struct {
		const char *text;
		int64_t seconds;
	} cases[] = {
		{ "2026-01-31T13:05:00Z", AT_1405 },
		{ "2026-01-31t13:05:00z", AT_1405 },
		{ "2026-01-31T08:05:00-05:00", AT_1405 },
		{ "2026-01-31 18:35:00 +0530", AT_1405 },
		{ "2026-01-31 14:05:00 +0100 CET", AT_1405 },
		{ "2026-01-31 14:05", AT_1405 },
		{ "2026/1/31 14:05", AT_1405 },
		{ "2026-01-31 13:05 UTC", AT_1405 },
		{ "2026-01-31 15:05 UTC+2", AT_1405 },
		{ "Sat 2026-01-31 14:05:00 CET", AT_1405 },
		{ "Sat Jan 31 14:05:00 CET 2026", AT_1405 },
		{ "Sat, 31 Jan 2026 13:05:00 GMT", AT_1405 },
		{ "Jan 31 14:05:00", AT_1405 },
		{ "January 31st, 2026 at 2:05\u202fPM", AT_1405 },
		{ "Dec 31 14:05", AT_1405 - 31 * DAY },
		{ "2026-01-31", MIDNIGHT },
		{ "20260131", MIDNIGHT },
		{ "2026-01-30 24:00", MIDNIGHT },
		{ "today", MIDNIGHT },
		{ "midnight", MIDNIGHT },
		{ "12am", MIDNIGHT },
		{ "12pm", MIDNIGHT + 12 * HOUR },
		{ "yesterday noon", MIDNIGHT - 12 * HOUR },
		{ "14:05", AT_1405 },
		{ " 14:05\r\n", AT_1405 },
		{ "14:05:30", AT_1405 + 30 },
		{ "2:05pm", AT_1405 },
		{ "13:05Z", AT_1405 },
		{ "16:05", AT_1405 + 2 * HOUR - DAY },
		{ "yesterday 14:05", AT_1405 - DAY },
		{ "14:05 Yesterday", AT_1405 - DAY },
		{ "thursday 14:05", AT_1405 - 2 * DAY },
		{ "now", NOW },
		{ "-10m", NOW - 10 * MINUTE },
		{ "10m", NOW - 10 * MINUTE },
		{ "now-10m", NOW - 10 * MINUTE },
		{ "10 minutes ago", NOW - 10 * MINUTE },
		{ "an hour ago", NOW - HOUR },
		{ "-1h30m", NOW - 90 * MINUTE },
		{ "-1.5h", NOW - 90 * MINUTE },
		{ "1769864700", AT_1405 },
		{ "@1769864700", AT_1405 },
		{ "1769864700000", AT_1405 },
		{ "1769864700000000000", AT_1405 },
		{ "/var/lib/stacktap/stacktap-20260131T130500.000Z.pb.gz", AT_1405 },
		{ "2026-10-25 02:30 CEST", 1792888200 },
		{ "2026-10-25 02:30 +0100", 1792891800 },
		{ "2026-03-29 03:00", 1774746000 },
	};
	int64_t moment = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(parse_start(cases[i].text, NOW * SECOND, &moment));
		if (moment != cases[i].seconds * SECOND)
			fail_msg("%s is off by %ld s", cases[i].text,
				 moment / SECOND - cases[i].seconds);
	}
	assert_ok(parse_start("2026-01-31T13:05:00.25Z", NOW * SECOND, &moment));
	assert_int_equal(moment, AT_1405 * SECOND + SECOND / 4);
}

static void assert_refused(struct error *error, const char *text, const char *reason)
{
	if (!error || !error->cure ||
	    !(strstr(error->cause, reason) || strstr(error->cure, reason)))
		fail_msg("%s: %s", text, error ? error->cause : "accepted");
	error_free(error);
}

static void refuses_with_the_reason(void **state)
{
	static const char *const cases[][2] = {
		{ "", "is not a time" },
		{ "soon", "is not a time" },
		{ "14:5", "is not a time" },
		{ "14.05", "is not a time" },
		{ "14:05 14:06", "is not a time" },
		{ "14:05pm", "is not a time" },
		{ "2026-01", "is not a time" },
		{ "now 10m", "is not a time" },
		{ "10", "add a unit" },
		{ "-10", "add a unit" },
		{ "1405", "a colon" },
		{ "+10m", "start of a range" },
		{ "25:00", "not on the clock" },
		{ "14:60", "not on the clock" },
		{ "2026-02-31", "not in the calendar" },
		{ "2026-02-29 14:05", "not in the calendar" },
		{ "2026-31-01", "not in the calendar" },
		{ "9999-01-01", "check the year" },
		{ "9000000000", "after the year" },
		{ "01/02/2026", "the day from the month" },
		{ "Mon 2026-01-31", "weekday" },
		{ "14:05 PST", "the local one was CET" },
		{ "2026-03-29 02:30", "put forward" },
		{ "2026-10-25 02:30", "add +0200 for the first time, or +0100 for the second" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(parse_start(cases[i][0], NOW * SECOND, &(int64_t){ 0 }), cases[i][0],
			       cases[i][1]);
}

static void does_not_take_an_unknown_zone_for_utc(void **state)
{
	char text[MAX_MOMENT_TEXT];
	int64_t moment;

	(void)state;
	setenv("TZ", "Europe/Atlantis", true);
	assert_refused(parse_start("14:05", NOW * SECOND, &moment), "14:05", "TZ=Europe/Atlantis");
	assert_ok(parse_start("14:05 +01:00", NOW * SECOND, &moment));
	assert_string_equal(moment_spell(text, moment), "2026-01-31 13:05:00 UTC");
}

static struct error *parse(const char *since, const char *until, int64_t now,
			   struct time_range *range)
{
	return time_range_parse(
		&(struct typed_range){ since, until, "--since", "--until", .now = now * SECOND },
		range);
}

static void assert_range(const char *since, const char *until, int64_t now, const char *expected)
{
	struct time_range range;
	char text[MAX_RANGE_TEXT];

	assert_ok(parse(since, until, now, &range));
	assert_string_equal(time_range_spell(text, range), expected);
}

static void puts_the_ends_of_a_range_on_their_days(void **state)
{
	const int64_t night = MIDNIGHT + DAY + 5 * MINUTE;

	(void)state;
	assert_range("14:05", "14:10", night, "from 2026-01-31 14:05:00 to 14:10:00 CET");
	assert_range("15:00", "16:00", NOW, "from 2026-01-31 15:00:00 to 16:00:00 CET");
	assert_range("23:50", "00:10", night,
		     "from 2026-01-31 23:50:00 to 2026-02-01 00:10:00 CET");
	assert_range("2026-01-20 14:05", "14:10", NOW, "from 2026-01-20 14:05:00 to 14:10:00 CET");
	assert_range("14:05", "2026-01-20 14:10", NOW, "from 2026-01-20 14:05:00 to 14:10:00 CET");
	assert_range("-2d", "14:05", NOW, "from 2026-01-29 15:05:00 to 2026-01-31 14:05:00 CET");
	assert_range("-10m", "15:30", NOW, "from 2026-01-31 14:55:00 to 15:30:00 CET");
	assert_range("14:05", "+90s", NOW, "from 2026-01-31 14:05:00 to 14:06:30 CET");
	assert_range("14:05", NULL, NOW, "since 2026-01-31 14:05:00 CET");
	assert_range(NULL, "14:05", NOW, "until 2026-01-31 14:05:00 CET");
	assert_refused(parse("14:10", "14:05", NOW, &(struct time_range){ 0 }), "14:10",
		       "--until, 2026-01-31 14:05:00 CET, is before --since, 2026-01-31 14:10:00");
	/* At the second 02:30 of that night, the first 02:50 has passed. */
	assert_refused(parse("02:50", NULL, 1792891800, &(struct time_range){ 0 }), "02:50",
		       "came twice");
	assert_refused(parse("14:10", "x", NOW, &(struct time_range){ 0 }), "x", "--until: 'x'");
}

static void takes_one_time_for_all_of_its_unit(void **state)
{
	(void)state;
	assert_range("14:05", "14:05", NOW, "from 2026-01-31 14:05:00 to 14:06:00 CET");
	assert_range("14:05:30", "14:05:30", NOW, "from 2026-01-31 14:05:30 to 14:05:31 CET");
	assert_range("2026-03-29", "2026-03-29", NOW,
		     "from 2026-03-29 00:00:00 CET to 2026-03-30 00:00:00 CEST");
	setenv("TZ", HAVANA, true);
	assert_range("2026-03-08", "2026-03-08", NOW,
		     "from 2026-03-08 01:00:00 to 2026-03-09 00:00:00 CDT");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(reads_what_people_type, use_berlin),
		cmocka_unit_test_setup(refuses_with_the_reason, use_berlin),
		cmocka_unit_test(does_not_take_an_unknown_zone_for_utc),
		cmocka_unit_test_setup(puts_the_ends_of_a_range_on_their_days, use_berlin),
		cmocka_unit_test_setup(takes_one_time_for_all_of_its_unit, use_berlin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
