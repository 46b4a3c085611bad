#pragma once

/* Making a profile smaller at the cost of detail, but of no total and with no frame that was not
 * there. First the line numbers, addresses and mangled names go. Then the lightest calls end in a
 * marker, so that each call that is left still has its exact sum. */

#include "profile/model.h"

typedef struct error *size_check(const struct profile *profile, bool *fits);

/* Replaces `*profile`, unless it fits, by about the most detailed one that does. Fails with E2BIG
 * if its labels alone are too much. After an error it is still valid. */
MUST_USE struct error *profile_shrink(struct profile **profile, size_check *check);
