#pragma once

/* Making the stacks that the library hands to its callers. */

#include "api/handles.h"

/* Copies the frames with all their strings. */
MUST_USE struct error *public_stack_new(const frame_list *frames, struct stacktap_stack **out);
