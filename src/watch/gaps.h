#pragma once

/* A gap is something that a rule asks for and that could not be watched, with the reason. Without
 * its gaps, a count of 0 would be taken for proof that nothing happened. */

#include "base/util.h"

#define MAX_GAPS 8

/* A zeroed list is empty. The texts may hold raw bytes from a target. */
struct watch_gaps {
	char texts[MAX_GAPS][512];
	size_t count;
	bool is_total; /* nothing at all was watched */
};

/* Adds a sentence, unless the list has it or is full. */
PRINTF_LIKE(2) void watch_gaps_add(struct watch_gaps *gaps, const char *format, ...);
