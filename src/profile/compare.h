#pragma once

/* A comparison is one profile, in the form that pprof gives to its -diff_base: the new samples as
 * they are, and those of the base negated and labelled pprof::base. So the values of a stack add up
 * to its change, and both sides can still be told apart, shaped and stored. */

#include "profile/model.h"

/* Makes `profile` a comparison with `base`. After an error it must only be freed. */
MUST_USE struct error *profile_compare(struct profile *profile, const struct profile *base);

/* The same for a base without samples. A profile that has none either stays as it is. */
MUST_USE struct error *profile_compare_with_nothing(struct profile *profile);

bool profile_is_comparison(const struct profile *profile);

bool profile_is_base_sample(const struct profile *profile, const struct profile_sample *sample);

/* Multiplies the base's values of the sample type at this position. */
void profile_scale_base(struct profile *profile, size_t type, double factor);

/* Scales the new side of a comparison to the base's totals, so that a change in a value is a change
 * in its share. A type that has no total on one side is left as it is. */
void profile_equalize_sides(struct profile *profile);
