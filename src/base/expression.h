#pragma once

/* Regular expressions from strangers: a profile's, or a request's. The syntax is Perl's, as pprof
 * and Prometheus have it. Unlike regcomp(), the library bounds its time and memory. */

#include "base/error.h"

/* Many threads may use one at a time. */
struct expression;

/* One that `is_anchored` must match a whole text. The code is EILSEQ if the pattern is at fault. */
MUST_USE struct error *expression_new(const char *pattern, bool is_anchored,
				      struct expression **out);

/* Accepts NULL. */
void expression_free(struct expression *expression);

/* The code is EILSEQ if the search would take too long. */
MUST_USE struct error *expression_matches(const struct expression *expression, const char *text,
					  size_t length, bool *is_match);
