#pragma once

/* Fitting a target's text into the columns of a table. */

#include "base/util.h"

#define MAX_FITTED_BYTES 2048
#define TEXT_ELLIPSIS ".."

struct fitted_text {
	char bytes[MAX_FITTED_BYTES];
};

/* Makes raw text safe to show in the current locale, and no wider than `columns`. What is too
 * long loses its end, or with `keeps_end` its start. Gives the width. */
int text_fit(struct fitted_text *out, const char *raw, int columns, bool keeps_end);
