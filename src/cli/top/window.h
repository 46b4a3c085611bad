#pragma once

#include "profile/profile.h"

struct top_slice {
	struct profile *profile;
	uint64_t duration_ns;
};

/* The latest harvests of a recording. Set `span_ns` only. */
struct top_window {
	uint64_t span_ns;
	VECTOR(struct top_slice) slices; /* oldest first */
};

/* Takes `profile` over, and drops those that have left the window. */
MUST_USE struct error *top_window_add(struct top_window *window, struct profile *profile);

/* A new profile with all that is in a window, which must have a slice. */
MUST_USE struct error *top_window_sum(const struct top_window *window, struct profile **out);

void top_window_clear(struct top_window *window);
