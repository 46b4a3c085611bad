#include "base/moment.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/moment_words.h"

#define SECOND ((int64_t)NS_PER_SECOND)
#define DAY_SECONDS 86400
#define LAST_YEAR 2200 /* nanoseconds fit 64 bits for a little longer */

/* One end of a range. */
struct end {
	const char *text;
	struct moment_words words;
	int64_t moment;
};

/* For a TZ that it has no file for, the C library keeps UTC's time under the first word of TZ. */
static bool is_unknown_zone(const struct tm *fields)
{
	static const char *const real[] = { "UTC", "GMT", "UCT", "WET" };
	const char *setting = getenv("TZ") ?: "";

	setting += *setting == ':';
	return !fields->tm_gmtoff && *setting && !find_prefix(setting, real, ARRAY_SIZE(real)) &&
	       starts_with(setting, fields->tm_zone) &&
	       !strspn(setting + strlen(fields->tm_zone), "+-0123456789");
}

static struct tm local_fields(int64_t moment)
{
	struct tm fields = { .tm_zone = "" };

	localtime_r(&(time_t){ moment / SECOND }, &fields);
	return fields;
}

/* The date and time of a moment, in the zone that the words are in. */
static struct tm fields_for(const struct moment_words *words, int64_t moment)
{
	struct tm fields = local_fields(moment);

	if (words->has_offset)
		gmtime_r(&(time_t){ moment / SECOND + words->offset }, &fields);
	return fields;
}

/* A wall time is a date and a time of day, as the seconds that they would be in UTC. Just after the
 * clocks were put back, they have already shown a later one than they do now. */
static time_t latest_wall_time(const struct moment_words *words, int64_t now)
{
	long offset = MAX(local_fields(now).tm_gmtoff, local_fields(now - 3600 * SECOND).tm_gmtoff);

	return now / SECOND + (words->has_offset ? words->offset : offset);
}

/* The words' time of day, on the day of a moment. */
static time_t wall_time_on(const struct moment_words *words, int64_t day)
{
	struct tm fields = fields_for(words, day);

	fields.tm_hour = words->fields.tm_hour;
	fields.tm_min = words->fields.tm_min;
	fields.tm_sec = words->fields.tm_sec;
	return timegm(&fields);
}

static bool is_time_of_day(const struct moment_words *words)
{
	return words->kind == MOMENT_CALENDAR && !words->has_day && !words->has_weekday &&
	       !words->has_days_ago;
}

static struct error *check_clock(const struct end *end)
{
	const struct tm *fields = &end->words.fields;
	bool is_end_of_day = fields->tm_hour == 24 && !fields->tm_min && !fields->tm_sec;

	/* Second 60 is a leap second. */
	if ((fields->tm_hour < 24 || is_end_of_day) && fields->tm_min < 60 && fields->tm_sec <= 60)
		return NULL;
	return error_new(EINVAL, "give a time of day from 00:00 to 24:00",
			 "'%s' is not on the clock", end->text);
}

static struct error *wall_time_of_date(const struct end *end, int64_t now, time_t *wall)
{
	const struct moment_words *words = &end->words;
	const struct tm *typed = &words->fields;
	struct tm today = fields_for(words, now);
	struct tm date = { .tm_year = typed->tm_year,
			   .tm_mon = typed->tm_mon,
			   .tm_mday = typed->tm_mday };

	if (!words->has_year)
		date.tm_year = today.tm_year - (date.tm_mon * 32 + date.tm_mday >
						today.tm_mon * 32 + today.tm_mday);
	if (date.tm_year < 70 || date.tm_year + 1900 > LAST_YEAR)
		return error_new(EINVAL, "check the year", "'%s' is not between 1970 and %d",
				 end->text, LAST_YEAR);
	*wall = timegm(&date) + (typed->tm_hour * 60L + typed->tm_min) * 60 + typed->tm_sec;
	if (date.tm_mon != typed->tm_mon || date.tm_mday != typed->tm_mday)
		return error_new(EINVAL, "check the month and the day, which come in that order",
				 "'%s' is not in the calendar", end->text);
	if (words->has_weekday && date.tm_wday != typed->tm_wday)
		return error_new(EINVAL, "check the date, or leave the weekday out",
				 "'%s' names a weekday that is not that date's", end->text);
	return NULL;
}

static struct error *refuse_repeated(const struct end *end, const struct tm readings[2])
{
	char offsets[2][8];
	char cure[96];

	for (int i = 0; i < 2; i++)
		strftime(offsets[i], sizeof(offsets[i]), "%z", &readings[i]);
	snprintf(cure, sizeof(cure), "add %s for the first time, or %s for the second", offsets[0],
		 offsets[1]);
	return error_new(EINVAL, cure, "'%s' came twice, since the clocks were put back",
			 end->text);
}

/* mktime() would guess where the clocks change, so both offsets of such a day are tried. */
static struct error *place_locally(const struct end *end, time_t wall, time_t *seconds)
{
	const struct moment_words *words = &end->words;
	const struct tm sides[2] = { local_fields((wall - DAY_SECONDS) * SECOND),
				     local_fields((wall + DAY_SECONDS) * SECOND) };
	bool exists = false;
	int count = 0;

	if (is_unknown_zone(&sides[0]))
		return error_new(EINVAL,
				 "correct TZ, install tzdata, or add an offset such as +01:00",
				 "'%s' is a local time, but the zone TZ=%s is not known here",
				 end->text, getenv("TZ"));
	*seconds = wall - sides[0].tm_gmtoff;
	for (int i = 0; i < 1 + (sides[0].tm_gmtoff != sides[1].tm_gmtoff); i++) {
		struct tm there = local_fields((wall - sides[i].tm_gmtoff) * SECOND);

		if (there.tm_gmtoff != sides[i].tm_gmtoff)
			continue;
		exists = true;
		if ((!*words->zone || !strcasecmp(words->zone, there.tm_zone)) && !count++)
			*seconds = wall - there.tm_gmtoff;
	}
	/* A day has a first moment, even where the clocks change at midnight. */
	if (count == 1 || !words->has_clock)
		return NULL;
	if (count)
		return refuse_repeated(end, sides);
	if (!exists)
		return error_new(EINVAL, "give a time before or after the change, or add UTC",
				 "'%s' never came, since the clocks were put forward", end->text);
	return error_new(EINVAL, "give UTC or an offset such as +01:00, or set TZ",
			 "'%s' has the zone %s, but the local one was %s", end->text, words->zone,
			 sides[0].tm_zone);
}

static struct error *place(struct end *end, time_t wall)
{
	time_t seconds = wall - end->words.offset;

	if (!end->words.has_offset)
		TRY(place_locally(end, wall, &seconds));
	end->moment = MAX(seconds * SECOND + end->words.ns, 0);
	return NULL;
}

static struct error *place_by_itself(struct end *end, int64_t now, int64_t day)
{
	const struct moment_words *words = &end->words;

	if (words->kind == MOMENT_LATER)
		return error_new(EINVAL, "give a time before now, such as -10m",
				 "'%s' counts from the start of a range, and there is none",
				 end->text);
	if (words->kind != MOMENT_CALENDAR) {
		end->moment = words->kind == MOMENT_AGO ? MAX(now - words->ns, 0) : words->ns;
		return end->moment / SECOND < (LAST_YEAR - 1969LL) * 365 * DAY_SECONDS
			       ? NULL
			       : error_new(EINVAL, MOMENT_CURE, "'%s' is after the year %d",
					   end->text, LAST_YEAR);
	}

	time_t wall = wall_time_on(words, is_time_of_day(words) ? day : now);
	if (words->has_day) {
		TRY(wall_time_of_date(end, now, &wall));
	} else if (words->has_days_ago) {
		wall -= (time_t)words->days_ago * DAY_SECONDS;
	} else {
		int days_ago = (fields_for(words, now).tm_wday - words->fields.tm_wday + 7) % 7;

		wall -= words->has_weekday ? days_ago * DAY_SECONDS : 0;
		if (wall > latest_wall_time(words, now))
			wall -= (time_t)(words->has_weekday ? 7 : 1) * DAY_SECONDS;
	}
	return place(end, wall);
}

/* Puts a time of day on the day of the range's other end. A range runs over midnight only from an
 * afternoon to a morning: 14:10 to 14:05 is a slip, and not most of a day. */
static struct error *place_beside(struct end *end, int64_t other, bool is_until)
{
	time_t wall = wall_time_on(&end->words, other);
	bool is_morning = end->words.fields.tm_hour < 12;
	bool other_is_morning = fields_for(&end->words, other).tm_hour < 12;

	if (is_until && is_morning && !other_is_morning)
		wall += DAY_SECONDS;
	if (!is_until && !is_morning && other_is_morning)
		wall -= DAY_SECONDS;
	return place(end, wall);
}

static struct error *place_until(struct end *until, const struct end *since, int64_t now,
				 int64_t day)
{
	if (since->text && until->words.kind == MOMENT_LATER) {
		until->moment = since->moment + MIN(until->words.ns, TIME_NO_END - since->moment);
		return NULL;
	}
	if (!since->text || !is_time_of_day(&until->words))
		return place_by_itself(until, now, day);
	if (since->words.kind == MOMENT_AGO) {
		TRY(place_by_itself(until, now, day));
		if (until->moment >= since->moment)
			return NULL;
	}
	return place_beside(until, since->moment, true);
}

static struct error *read_end(struct end *end)
{
	return end->text ? moment_words_read(end->text, &end->words) ?: check_clock(end) : NULL;
}

static struct error *named(struct error *error, const char *name)
{
	return error ? error_wrap(error, "%s", name) : NULL;
}

/* The end of the day, minute or second that begins at `end`. */
static int64_t end_of_unit(struct end end)
{
	if (end.words.precision < DAY_SECONDS * SECOND)
		return end.moment + MAX(end.words.precision, 1);
	/* What placed one day places the next. */
	error_free(place(&end, wall_time_on(&end.words, end.moment) + DAY_SECONDS));
	return end.moment;
}

struct error *time_range_parse(const struct typed_range *typed, struct time_range *out)
{
	struct end since = { typed->since, .moment = TIME_NO_START };
	struct end until = { typed->until, .moment = TIME_NO_END };
	int64_t day = typed->day ?: typed->now;
	char texts[2][MAX_MOMENT_TEXT];

	tzset();
	TRY(named(read_end(&since), typed->since_name));
	TRY(named(read_end(&until), typed->until_name));
	if (since.text && until.text && is_time_of_day(&since.words) &&
	    !is_time_of_day(&until.words) && until.words.kind <= MOMENT_UNIX) {
		TRY(named(place_by_itself(&until, typed->now, day), typed->until_name));
		TRY(named(place_beside(&since, until.moment, false), typed->since_name));
	} else {
		if (since.text)
			TRY(named(place_by_itself(&since, typed->now, day), typed->since_name));
		if (until.text)
			TRY(named(place_until(&until, &since, typed->now, day), typed->until_name));
	}
	if (until.moment < since.moment)
		return error_new(EINVAL, "swap the two, or give each its date",
				 "%s, %s, is before %s, %s", typed->until_name,
				 moment_spell(texts[0], until.moment), typed->since_name,
				 moment_spell(texts[1], since.moment));
	*out = (struct time_range){ since.moment, until.moment == since.moment ? end_of_unit(until)
									       : until.moment };
	return NULL;
}

struct error *time_ranges_parse(const struct typed_range *typed,
				const struct typed_range *typed_base, bool is_one_archive,
				struct time_range *range, struct time_range *base)
{
	struct typed_range dated_base = *typed_base;

	TRY(time_range_parse(typed, range));
	dated_base.day = range->since ?: MIN(range->until, typed->now);
	TRY(time_range_parse(&dated_base, base));
	if (!is_one_archive || !(typed_base->since || typed_base->until))
		return NULL;
	if (!typed_base->until && base->since < range->since)
		base->until = range->since;
	if (!typed->since && base->until < range->until)
		range->since = base->until;
	return NULL;
}

static const char *spell(char text[MAX_MOMENT_TEXT], const struct tm *fields, bool with_date,
			 bool with_zone)
{
	size_t length = with_date ? strftime(text, MAX_MOMENT_TEXT, "%F ", fields) : 0;

	length += strftime(text + length, MAX_MOMENT_TEXT - length, "%T", fields);
	if (with_zone)
		snprintf(text + length, MAX_MOMENT_TEXT - length, " %s",
			 is_unknown_zone(fields) ? "UTC" : fields->tm_zone);
	return text;
}

const char *moment_spell(char text[MAX_MOMENT_TEXT], int64_t moment)
{
	struct tm fields = local_fields(moment);

	return spell(text, &fields, true, true);
}

const char *time_range_spell(char text[MAX_RANGE_TEXT], struct time_range range)
{
	struct tm since = local_fields(range.since);
	struct tm until = local_fields(range.until);
	bool is_one_zone = since.tm_gmtoff == until.tm_gmtoff;
	bool is_one_day = since.tm_year == until.tm_year && since.tm_yday == until.tm_yday;
	char ends[2][MAX_MOMENT_TEXT];

	if (range.since == TIME_NO_START && range.until == TIME_NO_END)
		snprintf(text, MAX_RANGE_TEXT, "at any time");
	else if (range.since == TIME_NO_START)
		snprintf(text, MAX_RANGE_TEXT, "until %s", moment_spell(ends[1], range.until));
	else if (range.until == TIME_NO_END)
		snprintf(text, MAX_RANGE_TEXT, "since %s", moment_spell(ends[0], range.since));
	else
		snprintf(text, MAX_RANGE_TEXT, "from %s to %s",
			 spell(ends[0], &since, true, !is_one_zone),
			 spell(ends[1], &until, !is_one_day, true));
	return text;
}
