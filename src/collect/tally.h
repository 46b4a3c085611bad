#pragma once

#include "collect/collector.h"
#include "profile/profile.h"

#define MAX_TALLY_VALUES 2

/* Sums by stack and thread. Names are looked up only when it becomes a profile. A zeroed tally is
 * empty. */
struct tally {
	struct table rows;
};

struct tally_key {
	const struct thread *thread; /* NULL if unknown */
	uint64_t stack;
	const char *state; /* a constant; NULL in a mode without states */
};

/* The values of a row, which start as 0. NULL without memory. */
int64_t *tally_row(struct tally *tally, const struct tally_key *key);

/* Adds every row to `profile`. */
MUST_USE struct error *tally_export(const struct tally *tally, struct collector *collector,
				    struct profile *profile);

void tally_clear(struct tally *tally);
