#pragma once

/* A pprof file can name frames that its readers are to drop, such as those of an allocator. */

#include "profile/profile.h"

/* Cuts each stack at the outermost frame that matches `drop_frames` and not `keep_frames`, as pprof
 * does, and then clears the two. With the code ENOENT, ENOSYS or EILSEQ the expressions could not
 * be used, and nothing has changed. After another error the profile must only be freed. */
MUST_USE struct error *profile_prune(struct profile *profile);
