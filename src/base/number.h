#pragma once

/* Parsing counts, durations and sizes as people type them. The errors quote the text and say what
 * is accepted. */

#include "base/error.h"

MUST_USE struct error *parse_count(const char *text, uint64_t least, uint64_t most,
				   uint64_t *count);

/* Seconds, or a number with ms, s, m, h or d after it. It is more than 0. */
MUST_USE struct error *parse_duration(const char *text, uint64_t *ns);

/* Bytes, or a whole number with K, M or G after it, which count in powers of 1024. */
MUST_USE struct error *parse_size(const char *text, uint64_t least, uint64_t most, uint64_t *bytes);
