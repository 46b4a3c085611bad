#include "python/objects/number_repr.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "python/objects/object.h"

/* `digits` times ten to the `exponent`. Having no point, it reads the same in every locale. */
struct decimal {
	uint64_t digits;
	int exponent;
};

static struct decimal round_to(double value, int precision)
{
	struct decimal decimal = { 0 };
	char text[FLOAT_REPR_BYTES];
	const char *at = text;

	snprintf(text, sizeof(text), "%.*e", precision - 1, value);
	for (; *at != 'e'; at++)
		if (*at >= '0' && *at <= '9')
			decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
	decimal.exponent = (int)strtol(at + 1, NULL, 10) - (precision - 1);
	return decimal;
}

static bool reads_as(struct decimal decimal, double value)
{
	char text[FLOAT_REPR_BYTES];

	snprintf(text, sizeof(text), "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
	return strtod(text, NULL) == value;
}

static struct decimal shortest(double value)
{
	for (int precision = 1; precision < DBL_DECIMAL_DIG; precision++) {
		struct decimal decimal = round_to(value, precision);

		if (reads_as(decimal, value))
			return decimal;
		/* Above a power of two the gap is wider, so the farther neighbour can still do. */
		decimal.digits++;
		if (reads_as(decimal, value))
			return decimal;
	}
	return round_to(value, DBL_DECIMAL_DIG);
}

void float_repr(double value, char text[FLOAT_REPR_BYTES])
{
	static const char zeros[] = "0000000000000000";
	const size_t room = FLOAT_REPR_BYTES - 1;
	char digits[21];

	if (signbit(value) && !isnan(value))
		*text++ = '-';
	if (!isfinite(value)) {
		snprintf(text, room, "%s", isnan(value) ? "nan" : "inf");
		return;
	}

	struct decimal decimal = shortest(fabs(value));
	int count = snprintf(digits, sizeof(digits), "%" PRIu64, decimal.digits);
	int point = count + decimal.exponent;

	if (point < -3 || point > 16)
		snprintf(text, room, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1,
			 point - 1);
	else if (point <= 0)
		snprintf(text, room, "0.%.*s%s", -point, zeros, digits);
	else if (point >= count)
		snprintf(text, room, "%s%.*s.0", digits, point - count, zeros);
	else
		snprintf(text, room, "%.*s.%s", point, digits, digits + point);
}

void int_repr(uint32_t *digits, size_t count, char text[INT_REPR_BYTES])
{
	char *start = text + INT_REPR_BYTES - 1;

	*start = '\0';
	do {
		uint64_t remainder = 0;

		for (size_t i = count; i--;) {
			remainder = remainder << OBJECT_DIGIT_BITS | digits[i];
			digits[i] = (uint32_t)(remainder / 10);
			remainder %= 10;
		}
		*--start = (char)('0' + remainder);
		while (count && !digits[count - 1])
			count--;
	} while (count);
	memmove(text, start, strlen(start) + 1);
}
