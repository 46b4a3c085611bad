#pragma once

/* Source lines for a profile, whose frames have no process. It follows all of a collector's
 * processes, and keeps what it needs of those that end. A line has a text only if all that ran code
 * under that path have the same, each by the checks of source_lines.h. */

#include "collect/collector.h"

struct source_pool;

/* Call it before the recording starts. The collector must outlive the result. */
MUST_USE struct error *source_pool_follow(struct collector *collector, struct source_pool **out);

/* As `source_line` of struct format_options, with the pool as its context. The line is in UTF-8,
 * and valid until the next call or drain. A text is read again when new code has named it, or after
 * some seconds. */
const char *source_pool_line(void *context, const struct frame *frame);

/* Forgets the processes that have ended, for when none of their samples is shown any more. Until
 * then they take a bounded amount of memory, and deny its text to a file that was edited since. */
void source_pool_forget_ended(struct source_pool *pool);

/* Accepts NULL. */
void source_pool_free(struct source_pool *pool);
