#pragma once

/* What a dump's text begins with: its deadlocks, with their threads, locks and lines. */

#include "format/dump/dump.h"

MUST_USE struct error *dump_print_findings(FILE *stream, const struct snapshot *snapshot,
					   const struct dump_options *options);
