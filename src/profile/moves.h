#pragma once

/* The two sides of a comparison often lie in two folders. A move is a file of the base that the new
 * side has under another path; giving it that path makes their functions and lines the same. */

#include "profile/frames.h"

/* A zeroed one has none. Its strings are the profile's. */
struct moves {
	struct table new_paths; /* by old path */
};

/* Clear the result whether or not this fails. */
MUST_USE struct error *moves_find(struct moves *moves, const struct profile *profile,
				  const struct profile_frames *frames);

/* Gives moved modules and frames their new paths. */
void moves_apply(const struct moves *moves, const struct profile *profile,
		 struct profile_frames *frames);

/* The same for a copy of one of those frames. */
void moves_apply_to(const struct moves *moves, struct frame *frame);

void moves_clear(struct moves *moves);
