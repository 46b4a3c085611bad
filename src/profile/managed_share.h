#pragma once

/* Whether a profile is one of programs in a runtime, which decides what its views open on. */

#include "profile/frames.h"

/* Whether the paths of Python files were cut to their modules, as py-spy cuts them. Libraries
 * cannot then be told from own code. */
bool profile_has_short_paths(const struct profile_frames *frames);

/* Whether processes that have managed frames make up at least half of the samples. All of such a
 * process counts, since its native threads and its start-up are the program's too. With short paths
 * the answer is no. */
MUST_USE struct error *profile_is_mostly_managed(const struct profile *profile,
						 const struct profile_frames *frames, bool *answer);
