#pragma once

/* The latest intervals of a recording, for `top` and for the front page of `serve`. They are kept
 * in slices, and the oldest slice is dropped whole. Not thread-safe. */

#include "profile/profile.h"

struct history_limits {
	uint64_t span_ns;  /* a slice is dropped once most of it is older; 0 for no limit */
	size_t max_slices; /* 0 for no limit */
	/* Intervals are merged into the newest slice until it reaches either of these, which saves
	 * memory. With zeroes each interval is a slice. */
	uint64_t slice_ns;
	size_t slice_samples;
};

struct history_slice {
	struct profile *profile;
};

/* Set `limits`, and zero the rest. */
struct history {
	struct history_limits limits;
	VECTOR(struct history_slice) slices; /* oldest first */
};

/* Takes `interval` over, even if it fails. */
MUST_USE struct error *history_add(struct history *history, struct profile *interval);

/* A new profile with all that the history holds, or NULL before the first interval. */
MUST_USE struct error *history_sum(const struct history *history, struct profile **out);

void history_clear(struct history *history);
