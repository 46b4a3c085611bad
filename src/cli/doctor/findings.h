#pragma once

/* Findings are doctor's lines on standard output: a verdict, a subject, what was found, and under
 * it any cure. */

#include "base/error.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,    /* nothing is wrong, but more could be had */
	VERDICT_WARNING, /* recording works, and its result lacks something */
	VERDICT_FAILURE, /* recording does not work */
	VERDICT_COUNT
};

struct findings {
	size_t counts[VERDICT_COUNT];
};

/* `cure` may be NULL. Text from a target is made safe. */
PRINTF_LIKE(5)
void findings_add(struct findings *findings, enum verdict verdict, const char *subject,
		  const char *cure, const char *format, ...);

/* A line for `error`, which it frees, with that verdict; or without one, for `if_well`. Gives
 * whether all was well. */
bool findings_check(struct findings *findings, enum verdict verdict, const char *subject,
		    struct error *error, const char *if_well);
