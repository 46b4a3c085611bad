#pragma once

#include "format/format.h"

/* One for each format. format_write_profile() checks the stream afterwards. */
typedef struct error *profile_writer(const struct profile *profile,
				     const struct format_options *options, FILE *stream);

MUST_USE profile_writer pprof_write;
MUST_USE profile_writer report_write;
MUST_USE profile_writer folded_write;
