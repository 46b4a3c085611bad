#include "base/moment_words.h"

#include <errno.h>
#include <strings.h>

#include "base/clock.h"

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

#define SECOND ((int64_t)NS_PER_SECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MAX_DISTANCE (36500 * DAY)

/* Each take_ function moves past what it recognizes, and otherwise leaves the text as it is. */

static void skip_blanks(const char **at)
{
	/* Pages and chat programs put no-break spaces into times. */
	static const char *const blanks[] = { " ", "\t", "\r", "\n", "\u00a0", "\u202f" };

	for (const char *blank; (blank = find_prefix(*at, blanks, ARRAY_SIZE(blanks)));)
		*at += strlen(blank);
}

static bool take_char(const char **at, const char *choices)
{
	bool is_there = **at && strchr(choices, **at);

	*at += is_there;
	return is_there;
}

/* `words` has a | between its choices. */
static bool take_word(const char **at, const char *words)
{
	for (size_t length; (length = strcspn(words, "|")); words += length + !!words[length]) {
		if (!strncasecmp(*at, words, length) && !strspn(*at + length, LETTERS)) {
			*at += length;
			return true;
		}
	}
	return false;
}

static bool take_digits(const char **at, size_t least, size_t most, int *value)
{
	size_t count = MIN(strspn(*at, DIGITS), most);

	if (count < least)
		return false;
	for (*value = 0; count--; ++*at)
		*value = *value * 10 + **at - '0';
	return true;
}

/* Gives billionths. */
static int64_t take_fraction(const char **at, int64_t *precision)
{
	int64_t value = 0;

	if (!**at || !strchr(".,", **at) || !strspn(*at + 1, DIGITS))
		return 0;
	*precision = SECOND;
	for (++*at; strspn(*at, DIGITS); ++*at) {
		if (*precision > 1)
			value += (**at - '0') * (*precision /= 10);
	}
	return value;
}

static bool take_length(const char **text, double *sum)
{
	static const struct {
		const char *words;
		int64_t ns;
	} units[] = {
		{ "ms", NS_PER_MS },
		{ "s|sec|secs|second|seconds", SECOND },
		{ "m|min|mins|minute|minutes", MINUTE },
		{ "h|hr|hrs|hour|hours", HOUR },
		{ "d|day|days", DAY },
		{ "w|week|weeks", 7 * DAY },
	};
	const char *at = *text;
	int whole = 1;

	if (!take_word(&at, "a|an") && !take_digits(&at, 1, 9, &whole))
		return false;

	double count =
		whole + (*at == '.' ? (double)take_fraction(&at, &(int64_t){ 0 }) / SECOND : 0);
	skip_blanks(&at);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (take_word(&at, units[i].words)) {
			skip_blanks(&at);
			*sum += count * (double)units[i].ns;
			*text = at;
			return true;
		}
	}
	return false;
}

static bool read_relative(const char *at, struct moment_words *words)
{
	bool has_now = take_word(&at, "now");
	double sum = 0;

	skip_blanks(&at);

	bool is_later = !has_now && take_char(&at, "+");
	bool has_minus = !is_later && take_char(&at, "-");
	bool has_length = false;
	skip_blanks(&at);
	while (take_length(&at, &sum))
		has_length = true;
	if (has_length && !is_later)
		take_word(&at, "ago");
	skip_blanks(&at);
	if (*at || (has_now ? has_minus != has_length : !has_length))
		return false;
	words->kind = is_later ? MOMENT_LATER : MOMENT_AGO;
	words->ns = (int64_t)MIN(sum + 0.5, (double)MAX_DISTANCE);
	return true;
}

/* The number of digits tells seconds from the milliseconds, and finer units, of dashboards. */
static bool read_unix(const char *at, struct moment_words *words)
{
	bool is_marked = take_char(&at, "@");
	size_t count = strspn(at, DIGITS);
	int64_t unit = SECOND;
	int64_t ns;

	if (count < (is_marked ? 1 : 10) || count > 19 || (count > 10 && count % 3 != 1))
		return false;
	for (size_t digits = 10; digits < count; digits++)
		unit /= 10;
	if (__builtin_mul_overflow(strtoull(at, NULL, 10), unit, &ns))
		return false;
	at += count;
	if (unit == SECOND && __builtin_add_overflow(ns, take_fraction(&at, &unit), &ns))
		return false;
	skip_blanks(&at);
	if (*at)
		return false;
	*words = (struct moment_words){ .kind = MOMENT_UNIX, .ns = ns, .precision = unit };
	return true;
}

static bool take_date(const char **text, struct moment_words *words)
{
	const char *at = *text;
	bool is_compact = strspn(at, DIGITS) == 8;
	size_t least = is_compact ? 2 : 1;
	int year;
	int month;
	int day;

	if (words->has_year || words->has_month || words->has_day ||
	    !take_digits(&at, 4, 4, &year) || !(is_compact || take_char(&at, "-/.")) ||
	    !take_digits(&at, least, 2, &month) || !(is_compact || take_char(&at, "-/.")) ||
	    !take_digits(&at, least, 2, &day) || strspn(at, DIGITS))
		return false;
	words->fields.tm_year = year - 1900;
	words->fields.tm_mon = month - 1;
	words->fields.tm_mday = day;
	words->has_year = words->has_month = words->has_day = true;
	*text = at + (*at && strchr("Tt_-", *at) && strspn(at + 1, DIGITS));
	return true;
}

static bool take_clock(const char **text, struct moment_words *words)
{
	const char *at = *text;
	bool is_compact = words->has_day && strspn(at, DIGITS) == 6;
	struct moment_words clock = *words;
	struct tm *fields = &clock.fields;

	if (words->has_clock || !take_digits(&at, 1, 2, &fields->tm_hour))
		return false;
	clock.precision = HOUR;
	if (is_compact || take_char(&at, ":")) {
		if (!take_digits(&at, 2, 2, &fields->tm_min))
			return false;
		clock.precision = MINUTE;
	}
	if (clock.precision == MINUTE && (is_compact || take_char(&at, ":"))) {
		if (!take_digits(&at, 2, 2, &fields->tm_sec))
			return false;
		clock.precision = SECOND;
		clock.ns = take_fraction(&at, &clock.precision);
	}
	if (strspn(at, DIGITS))
		return false;
	skip_blanks(&at);

	bool is_pm = take_word(&at, "pm|p.m.");
	if (is_pm || take_word(&at, "am|a.m.")) {
		if (fields->tm_hour < 1 || fields->tm_hour > 12)
			return false;
		fields->tm_hour = fields->tm_hour % 12 + 12 * is_pm;
	} else if (clock.precision == HOUR) {
		return false;
	}
	clock.has_clock = true;
	*words = clock;
	*text = at;
	return true;
}

/* It may follow a name, as in "UTC+2" and "CET +0100". */
static bool take_offset(const char **text, struct moment_words *words)
{
	const char *at = *text;
	int hours;
	int minutes = 0;

	if (!words->has_clock || words->offset || !take_char(&at, "+-") ||
	    !take_digits(&at, 1, 2, &hours))
		return false;
	if ((take_char(&at, ":") || strspn(at, DIGITS)) && !take_digits(&at, 2, 2, &minutes))
		return false;
	if (hours > 23 || minutes > 59 || strspn(at, DIGITS))
		return false;
	words->offset = (**text == '-' ? -60L : 60L) * (hours * 60 + minutes);
	words->has_offset = true;
	*text = at;
	return true;
}

/* A name in full, or its first three letters or more. */
static bool take_name(const char **at, const char *const *names, int *index, bool *has_it)
{
	size_t length = strspn(*at, LETTERS);

	for (int i = 0; !*has_it && length >= 3 && names[i]; i++) {
		if (!strncasecmp(*at, names[i], length)) {
			*at += length;
			*index = i;
			return *has_it = true;
		}
	}
	return false;
}

static bool take_day_word(const char **at, struct moment_words *words)
{
	static const char *const months[] = { "january",   "february", "march",    "april",
					      "may",       "june",     "july",     "august",
					      "september", "october",  "november", "december",
					      NULL };
	static const char *const weekdays[] = { "sunday",   "monday", "tuesday",  "wednesday",
						"thursday", "friday", "saturday", NULL };
	static const char *const recent[] = { "today", "yesterday", NULL };

	return take_name(at, months, &words->fields.tm_mon, &words->has_month) ||
	       take_name(at, weekdays, &words->fields.tm_wday, &words->has_weekday) ||
	       take_name(at, recent, &words->days_ago, &words->has_days_ago);
}

static bool take_clock_word(const char **at, struct moment_words *words)
{
	if (words->has_clock)
		return false;
	if (take_word(at, "noon"))
		words->fields.tm_hour = 12;
	else if (!take_word(at, "midnight"))
		return false;
	words->precision = MINUTE;
	return words->has_clock = true;
}

static bool take_zone(const char **at, struct moment_words *words)
{
	size_t length = strspn(*at, LETTERS);

	if (take_word(at, "z|utc|gmt"))
		return words->has_offset = true;
	if (!words->has_clock || *words->zone || length < 3 || length > 5)
		return false;
	memcpy(words->zone, *at, length);
	*at += length;
	return true;
}

/* The day or the year that goes with a month's name. */
static bool take_number(const char **at, struct moment_words *words)
{
	size_t count = strspn(*at, DIGITS);

	if (count == 4 && !words->has_year && take_digits(at, 4, 4, &words->fields.tm_year)) {
		words->fields.tm_year -= 1900;
		return words->has_year = true;
	}
	if (count > 2 || words->has_day || !take_digits(at, 1, 2, &words->fields.tm_mday))
		return false;
	take_word(at, "st|nd|rd|th");
	return words->has_day = true;
}

static bool read_calendar(const char *at, struct moment_words *words)
{
	/* The name of a file that stacktap wrote tells when its recording began. */
	if (starts_with(base_name(at), "stacktap-"))
		at = base_name(at) + strlen("stacktap-");
	words->precision = DAY;
	for (; *at; skip_blanks(&at)) {
		if (!take_date(&at, words) && !take_clock(&at, words) && !take_offset(&at, words) &&
		    !take_day_word(&at, words) && !take_clock_word(&at, words) &&
		    !take_word(&at, "at|.pb.gz") && !take_zone(&at, words) &&
		    !take_number(&at, words) && !take_char(&at, ","))
			return false;
	}
	if (words->has_month || words->has_day || words->has_year)
		return words->has_month && words->has_day && !words->has_days_ago;
	if (words->has_weekday)
		return !words->has_days_ago;
	return words->has_days_ago || words->has_clock;
}

static struct error *refuse(const char *text)
{
	const char *number = text + (*text == '-');
	size_t digits = strspn(number, DIGITS);
	const char *rest = number + digits;

	if (digits && !*rest)
		return error_new(EINVAL, "add a unit, as in -10m, or a colon, as in 14:05",
				 "'%s' could be a length of time or a time of day", text);
	if (digits && digits <= 2 && strchr("/.-", *rest) && strspn(rest + 1, DIGITS) &&
	    strpbrk(rest + 1, (char[]){ *rest, '\0' }))
		return error_new(EINVAL, "put the year first, as in 2026-01-31",
				 "'%s' does not tell the day from the month", text);
	return error_new(EINVAL, MOMENT_CURE, "'%s' is not a time", text);
}

struct error *moment_words_read(const char *text, struct moment_words *out)
{
	struct moment_words words = { 0 };

	skip_blanks(&text);
	if (!read_relative(text, &words) && !read_unix(text, &words) &&
	    !read_calendar(text, &words))
		return refuse(text);
	*out = words;
	return NULL;
}
