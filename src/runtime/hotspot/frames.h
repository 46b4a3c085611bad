#pragma once

/* Leaving and naming the frames of HotSpot's generated code, as the unwinder comes to them. */

#include "runtime/runtime.h"

/* These are members of struct runtime. */
bool hotspot_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
			 struct frame_account *account);
bool hotspot_is_trampoline(const char *function);
