#include "profile/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"

#define BILLION 1000000000

/* The spellings are those that pprof knows. */
static const struct unit {
	const char *spellings[3]; /* the first may also take an s */
	const char *base;         /* the smallest unit of the same thing */
	int64_t size;             /* in that one */
} units[] = {
	{ { "nanosecond", "ns" }, "nanoseconds", 1 },
	{ { "microsecond", "us", "\u03bcs" }, "nanoseconds", 1000 },
	{ { "millisecond", "ms" }, "nanoseconds", NS_PER_MS },
	{ { "second", "s", "sec" }, "nanoseconds", NS_PER_SECOND },
	{ { "hour", "hr" }, "nanoseconds", 3600 * NS_PER_SECOND },
	{ { "byte", "b" }, "bytes", 1 },
	{ { "kilobyte", "kb", "kbyte" }, "bytes", 1 << 10 },
	{ { "megabyte", "mb", "mbyte" }, "bytes", 1 << 20 },
	{ { "gigabyte", "gb", "gbyte" }, "bytes", 1 << 30 },
	{ { UNIT_BILLIONTHS }, UNIT_BILLIONTHS, 1 },
	{ { UNIT_MILLIONTHS }, UNIT_BILLIONTHS, 1000 },
	{ { UNIT_THOUSANDTHS }, UNIT_BILLIONTHS, 1000000 },
	{ { "count" }, UNIT_BILLIONTHS, BILLION },
};

static const struct unit *unit_named(const char *name)
{
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++) {
		size_t length = strlen(unit->spellings[0]);

		if (!strncasecmp(name, unit->spellings[0], length) &&
		    !strcasecmp(name + length, "s"))
			return unit;
		for (size_t i = 0; i < ARRAY_SIZE(unit->spellings) && unit->spellings[i]; i++) {
			if (!strcasecmp(name, unit->spellings[i]))
				return unit;
		}
	}
	return NULL;
}

static bool is_of_counts(const struct unit *unit)
{
	return equals(unit->base, UNIT_BILLIONTHS);
}

int64_t unit_size_in(const char *unit, const char *smaller)
{
	const struct unit *large = unit_named(unit);
	const struct unit *small = unit_named(smaller);

	if (!large || !small || !equals(large->base, small->base))
		return equals(unit, smaller);
	return large->size / small->size;
}

int64_t unit_parts_of_one(const char *unit)
{
	return unit_size_in("count", unit) ?: 1;
}

const char *unit_spell_count(char text[MAX_COUNT_TEXT], int64_t value, const char *unit)
{
	int64_t parts = unit_parts_of_one(unit);
	int64_t billionths = llabs(value % parts) * (BILLION / parts);
	int length = snprintf(text, MAX_COUNT_TEXT, "%s%" PRId64 ".%09" PRId64,
			      value < 0 && value > -parts ? "-" : "", value / parts, billionths);

	while (text[length - 1] == '0')
		length--;
	/* Three decimals could be taken for thousands. */
	if (length > 4 && text[length - 4] == '.')
		length++;
	text[length - (text[length - 1] == '.')] = '\0';
	return text;
}

const char *unit_finer_of(const char *left, const char *right)
{
	if (unit_size_in(right, left))
		return left;
	return unit_size_in(left, right) ? right : NULL;
}

struct error *profile_change_unit(struct profile *profile, size_t type, const char *unit)
{
	const char *old = profile_string(profile, profile->sample_types.items[type].unit);
	int64_t factor = unit_size_in(old, unit);

	if (equals(old, unit))
		return NULL;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (__builtin_mul_overflow(sample->values[type], factor, &sample->values[type]))
			return error_new(EOVERFLOW, "put less into one profile",
					 "a stack's total does not fit in 64 bits as %s", unit);
	}
	profile->sample_types.items[type].unit = profile_intern_string(profile, unit);
	return profile_check(profile);
}

struct error *profile_use_base_units(struct profile *profile)
{
	const struct unit *unit = unit_named(profile_string(profile, profile->period_type.unit));

	if (unit && !is_of_counts(unit)) {
		if (__builtin_mul_overflow(profile->period, unit->size, &profile->period))
			profile->period = 0;
		profile->period_type.unit = profile_intern_string(profile, unit->base);
	}
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		unit = unit_named(profile_string(profile, profile->sample_types.items[type].unit));
		if (unit && !is_of_counts(unit))
			TRY(profile_change_unit(profile, type, unit->base));
	}
	return profile_check(profile);
}
