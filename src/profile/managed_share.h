#pragma once

/* Whether a profile is one of Python programs, which decides what its views open on. */

#include "profile/frames.h"

/* Whether processes that have managed frames make up at least half of the samples. All of such a
 * process counts, since its native threads and its start-up are the program's too. */
MUST_USE struct error *profile_is_mostly_managed(const struct profile *profile,
						 const struct profile_frames *frames, bool *answer);
