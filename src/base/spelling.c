#include "base/spelling.h"

#include <ctype.h>

#define MAX_LENGTH 63
#define MIN_ABBREVIATION 3

static bool is_alike(char left, char right)
{
	return tolower((unsigned char)left) == tolower((unsigned char)right);
}

size_t spelling_distance(const char *left, const char *right)
{
	uint8_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = { 0 };
	size_t rows = strnlen(left, MAX_LENGTH);
	size_t columns = strnlen(right, MAX_LENGTH);

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			int best = (int)(i + j);

			if (i && j)
				best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					   cost[i - 1][j - 1] +
						   !is_alike(left[i - 1], right[j - 1]));
			if (i > 1 && j > 1 && is_alike(left[i - 1], right[j - 2]) &&
			    is_alike(left[i - 2], right[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[rows][columns];
}

void spelling_consider(struct spelling *spelling, const char *candidate)
{
	size_t length = strlen(spelling->typed);
	bool is_abbreviation =
		length >= MIN_ABBREVIATION && starts_with(candidate, spelling->typed);
	size_t distance = is_abbreviation ? 1 : spelling_distance(spelling->typed, candidate);

	if (distance <= (length + 1) / 3 && (!spelling->best || distance < spelling->distance)) {
		spelling->best = candidate;
		spelling->distance = distance;
	}
}
