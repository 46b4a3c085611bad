#include "base/number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"

#define DIGITS "0123456789"
#define MAX_DURATION_NS (3650ULL * 86400 * NS_PER_SECOND)

struct unit {
	const char *suffix;
	uint64_t scale;
};

static uint64_t scale_of(const char *suffix, const struct unit *units, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcasecmp(suffix, units[i].suffix) == 0)
			return units[i].scale;
	}
	return 0;
}

static bool scale_digits(const char *text, uint64_t scale, uint64_t least, uint64_t most,
			 uint64_t *out)
{
	errno = 0;

	uint64_t value = strtoull(text, NULL, 10);
	if (!strspn(text, DIGITS) || !scale || errno || value > most / scale ||
	    value * scale < least)
		return false;
	*out = value * scale;
	return true;
}

struct error *parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
	char cure[96];

	if (!text[strspn(text, DIGITS)] && scale_digits(text, 1, least, most, count))
		return NULL;
	snprintf(cure, sizeof(cure), "give a whole number from %" PRIu64 " to %" PRIu64, least,
		 most);
	return error_new(EINVAL, cure, "'%s' is not valid", text);
}

struct error *parse_size(const char *text, uint64_t least, uint64_t most, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },          { "B", 1 },        { "K", 1 << 10 },   { "KB", 1 << 10 },
		{ "KiB", 1 << 10 }, { "M", 1 << 20 },  { "MB", 1 << 20 },  { "MiB", 1 << 20 },
		{ "G", 1 << 30 },   { "GB", 1 << 30 }, { "GiB", 1 << 30 },
	};
	uint64_t scale = scale_of(text + strspn(text, DIGITS), units, ARRAY_SIZE(units));
	char cure[128];

	if (scale_digits(text, scale, least, most, bytes))
		return NULL;
	snprintf(cure, sizeof(cure),
		 "give from %" PRIu64 " to %" PRIu64 " bytes, such as 65536, 512K or 2M", least,
		 most);
	return error_new(EINVAL, cure, "'%s' is not a valid size", text);
}

/* By hand, since strtod() also takes signs, exponents and "nan", and follows the locale. */
static const char *read_decimal(const char *text, double *value)
{
	size_t whole = strspn(text, DIGITS);
	size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;

	*value = 0;
	for (size_t i = fraction; i > 0; i--)
		*value = (*value + text[whole + i] - '0') / 10;
	*value += whole ? (double)strtoull(text, NULL, 10) : 0;
	return text + whole + (fraction ? fraction + 1 : 0);
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "", NS_PER_SECOND },         { "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },        { "m", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND }, { "d", 86400 * NS_PER_SECOND },
	};
	double value;
	const char *suffix = read_decimal(text, &value);

	value = value * (double)scale_of(suffix, units, ARRAY_SIZE(units)) + 0.5;
	if (value < 1 || value > (double)MAX_DURATION_NS)
		return error_new(EINVAL, "give a time above 0, such as 5, 2.5s, 300ms or 10m",
				 "'%s' is not a valid duration", text);
	*ns = (uint64_t)value;
	return NULL;
}
