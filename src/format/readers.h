#pragma once

/* The readers, one for each format that can be read. They fill a blank profile. Text is decoded,
 * ends in a NUL and may be changed. */

#include "format/pprof/wire.h"
#include "profile/model.h"

MUST_USE struct error *pprof_read(struct profile *profile, const void *bytes, size_t size);
MUST_USE struct error *json_read(struct profile *profile, const char *text, size_t size);
MUST_USE struct error *folded_read(struct profile *profile, char *text, const char *name);

/* Checks a pprof message and copies it. Its strings are blocks of an arena. */
MUST_USE struct error *pprof_import(struct profile *profile, const WireProfile *message);
