#pragma once

/* Turns a stored stack of sites into its named frames. */

#include "stack/sites.h"

/* Replaces the contents of `frames`, outermost first. `stack` is innermost first. Native sites are
 * named only if `layers` has theirs, and are left out otherwise. False without memory. */
MUST_USE bool expand_stack(struct sites *sites, const site_id *stack, size_t count,
			   layer_set layers, frame_list *frames);
