#pragma once

/* The writers, one for each format. format_write_profile() gives them options, and checks the
 * stream after. */

#include "format/format.h"

typedef struct error *profile_writer(const struct profile *profile,
				     const struct format_options *options, FILE *stream);

MUST_USE profile_writer pprof_write;
MUST_USE profile_writer report_write;
MUST_USE profile_writer folded_write;
MUST_USE profile_writer json_write;
MUST_USE profile_writer html_write;
MUST_USE profile_writer speedscope_write;
MUST_USE profile_writer trace_write;
