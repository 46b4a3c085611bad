#pragma once

/* The pprof message as protobuf-c declares it, and turning a profile into one. */

#include <profile.pb-c.h>

#include "profile/profile.h"

typedef Perftools__Profiles__Profile WireProfile;
typedef Perftools__Profiles__ValueType WireValueType;
typedef Perftools__Profiles__Sample WireSample;
typedef Perftools__Profiles__Label WireLabel;
typedef Perftools__Profiles__Mapping WireMapping;
typedef Perftools__Profiles__Location WireLocation;
typedef Perftools__Profiles__Line WireLine;
typedef Perftools__Profiles__Function WireFunction;

/* Takes a Profile that has either one entry of a repeated field, or the fields that do not repeat.
 * False when memory runs out. */
typedef bool part_writer(void *context, const WireProfile *part);

/* Gives out a profile's pprof message in parts, field by field, so that no second copy of it is
 * ever in memory. False when memory runs out. */
MUST_USE bool pprof_export(const struct profile *profile, part_writer *write, void *context);
