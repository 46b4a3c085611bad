#pragma once

/* Adding profiles of the same sample types together. */

#include "base/log.h"
#include "profile/profile.h"

/* Fails, with both lists in the message, unless the two have the same sample types. */
MUST_USE struct error *profile_match_types(const struct profile *profile,
					   const struct profile *other);

/* Gives two profiles of different producers the same sample types, if both have what each shows by
 * default. Each type gets the smaller of its two units, and one that only one of them has is left
 * out, with a warning. Otherwise nothing changes. After an error both must only be freed. */
MUST_USE struct error *profile_align_types(struct profile *profile, struct profile *other,
					   const struct logger *logger);

/* Adds the samples and comments of `from` to `into`. The start is the earlier one and durations add
 * up; a period on which they differ becomes unknown. The work depends on the size of `from` alone,
 * unless it has comments. If the types differ nothing changes; after another error, `into` is valid
 * but has only some of the samples. */
MUST_USE struct error *profile_merge(struct profile *into, const struct profile *from);

/* A profile with the header of `first` but no samples and no duration, to merge others into. */
MUST_USE struct error *profile_new_sum(const struct profile *first, struct profile **out);

/* profile_merge(), into a sum that starts as NULL. */
MUST_USE struct error *profile_accumulate(struct profile **sum, const struct profile *part);
