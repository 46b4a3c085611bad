#pragma once

/* The readers, one for each format that can be read. They fill a blank profile. Text is decoded,
 * ends in a NUL and may be changed. A reader that is given the file's name puts it in its errors.
 */

#include <jansson.h>

#include "format/pprof/wire.h"
#include "profile/model.h"

MUST_USE struct error *pprof_read(struct profile *profile, const void *bytes, size_t size);
MUST_USE struct error *folded_read(struct profile *profile, char *text, const char *name);

bool austin_is_format_of(const char *text);
MUST_USE struct error *austin_read(struct profile *profile, char *text, const char *name);

bool perf_script_is_format_of(const char *text);
MUST_USE struct error *perf_script_read(struct profile *profile, char *text, const char *name);

/* Parses JSON, and passes it to whichever of the next three readers it is for. */
MUST_USE struct error *json_read(struct profile *profile, const char *text, size_t size);

bool speedscope_is_format_of(const json_t *root);
MUST_USE struct error *speedscope_read(struct profile *profile, const json_t *root);

bool trace_is_format_of(const json_t *root);
MUST_USE struct error *trace_read(struct profile *profile, const json_t *root);

MUST_USE struct error *pprof_json_read(struct profile *profile, json_t *root);

/* Checks a pprof message and copies it. Its strings are blocks of an arena. */
MUST_USE struct error *pprof_import(struct profile *profile, const WireProfile *message);
