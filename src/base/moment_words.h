#pragma once

/* What the text of a time says, before the calendar and the zone make a moment of it. */

#include <time.h>

#include "base/error.h"

enum moment_kind {
	MOMENT_CALENDAR, /* a date, a time of day, or both */
	MOMENT_UNIX,     /* `ns` since the epoch */
	MOMENT_AGO,      /* `ns` before now */
	MOMENT_LATER,    /* `ns` after the start of its range */
};

#define MAX_ZONE_TEXT 8

struct moment_words {
	enum moment_kind kind;
	int64_t ns;        /* for MOMENT_CALENDAR, the fraction of the second */
	int64_t precision; /* the length of the last unit that was given */
	struct tm fields;
	bool has_year;
	bool has_month;
	bool has_day;
	bool has_weekday;
	bool has_days_ago;
	bool has_clock;
	bool has_offset;
	int days_ago;
	long offset;              /* in seconds east of UTC */
	char zone[MAX_ZONE_TEXT]; /* an abbreviation that is not UTC's */
};

#define MOMENT_CURE "give a time such as 14:05, '2026-01-31 14:05', 2026-01-31T14:05:00Z or -10m"

MUST_USE struct error *moment_words_read(const char *text, struct moment_words *out);
