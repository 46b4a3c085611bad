#pragma once

/* The frames at the end of a stack that only say that its thread sleeps in a futex, as its heading
 * does. */

#include "profile/snapshot.h"

/* How many there are, less the outermost, which tells the kind of lock. */
size_t futex_frames_count(const struct thread_snapshot *thread);
