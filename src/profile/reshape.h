#pragma once

/* Applying a shaping to a profile that is already built. */

#include "profile/profile.h"
#include "shape/shaping.h"

/* Replaces `*profile` by one whose stacks are shaped, after profile_query(). Samples that become
 * equal are merged, and no trace of a hidden frame is left. After an error it is still valid. */
MUST_USE struct error *profile_reshape(struct profile **profile, const struct shaping *shaping);
