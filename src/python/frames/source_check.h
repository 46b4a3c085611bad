#pragma once

/* Checks whether code can have been compiled from a text. Code keeps no copy or hash of its source,
 * but it has a name, the lines of its instructions and, from 3.11, their columns. An edit that
 * moves none of those cannot be seen here. */

#include "base/frame.h"
#include "python/frames/line_table.h"
#include "python/frames/source_text.h"

/* `name` is the code's co_name, in UTF-8. */
bool source_text_fits(const struct source_text *source, const struct python_version *version,
		      const char *name, const struct python_line_table *table);

/* The same with only what a profile keeps of code: its function is defined on the frame's first
 * line, and the frame's line and column are at code inside that definition. */
bool source_text_fits_frame(const struct source_text *source, const struct frame *frame);
