#pragma once

/* Spelling suggestions: which of some candidates a mistyped word most likely meant. */

#include "base/util.h"

/* Set `typed`, and zero the rest. */
struct spelling {
	const char *typed;
	const char *best; /* NULL while none is near enough */
	size_t distance;
};

/* How many insertions, removals, changes and swaps turn one into the other. Case does not count,
 * and words are cut at 63 bytes. */
size_t spelling_distance(const char *left, const char *right);

void spelling_consider(struct spelling *spelling, const char *candidate);
