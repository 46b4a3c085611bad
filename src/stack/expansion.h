#pragma once

#include "stack/selection.h"
#include "stack/sites.h"

/* Replaces the contents of `frames` with the named frames of a stack, outermost first, less those
 * that `selection` hides. `stack` is innermost first. False without memory. */
MUST_USE bool expand_stack(struct sites *sites, const site_id *stack, size_t count,
			   enum frame_selection selection, frame_list *frames);

/* Whether the C function of this name only starts a program or a thread. */
bool is_start_up_name(const char *name);
