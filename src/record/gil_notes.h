#pragma once

/* What a GIL profile has to say beyond its stacks: the longest hold, the threads that waited, and
 * why there is little or nothing in it. */

#include "record/modes.h"

extern const struct mode_notes gil_notes;
