#pragma once

/* Accounts for the frames of V8's code, generated or built in, while a stack is unwound. All of
 * them that make calls keep a frame pointer, by which the walker's entries are found. */

#include "runtime/runtime.h"

/* The member of struct runtime. */
bool v8_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
		    struct frame_account *account);
