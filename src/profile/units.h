#pragma once

/* The units of a profile's values, and changing from one to another. */

#include "profile/model.h"

/* Values are whole numbers, so counts with a fraction are kept in one of these. */
#define UNIT_THOUSANDTHS "thousandths"
#define UNIT_MILLIONTHS "millionths"
#define UNIT_BILLIONTHS "billionths"

/* How many of a unit make a count of 1. It is 1 for any unit but the three above. */
int64_t unit_parts_of_one(const char *unit);

#define MAX_COUNT_TEXT 32

/* A value as a plain number, which in one of those three units can have a fraction. */
const char *unit_spell_count(char text[MAX_COUNT_TEXT], int64_t value, const char *unit);

/* How many of `smaller` make one `unit`; 0 if it is larger, or measures another thing. */
int64_t unit_size_in(const char *unit, const char *smaller);

/* The smaller of two units, or NULL if they do not measure the same thing. */
const char *unit_finer_of(const char *left, const char *right);

/* Puts the values of the sample type at this position into `unit`, which unit_finer_of() gave.
 * After an error the profile must only be freed. */
MUST_USE struct error *profile_change_unit(struct profile *profile, size_t type, const char *unit);

/* Puts all times into nanoseconds and all sizes into bytes, which is what reports can spell. */
MUST_USE struct error *profile_use_base_units(struct profile *profile);
