#pragma once

/* The keys of `top`, and what each does to the model. */

#include <wchar.h>

#include "cli/top/model.h"

struct top_key {
	wint_t code;
	bool is_special; /* the code is one of curses' KEY_ values, not a character */
};

/* The lines of the help screen. Ends with NULL. */
extern const char *const top_key_help[];

/* `page` is how many rows the screen shows. */
MUST_USE struct error *top_keys_press(struct top_model *model, struct top_key key, long page);
