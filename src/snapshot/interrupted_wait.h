#pragma once

/* A program may handle the signal that ends it, as faulthandler does. Its core then has the
 * handler's registers, and the wait that the signal interrupted is in a signal frame. */

#include "snapshot/thread_stacks.h"

/* Gives the thread that took a core's signal the futex call that it was in, as if it had had no
 * handler. Its stack stays as it is, and so does any other thread. */
void interrupted_wait_restore(struct collector *collector, const struct observation *observation,
			      struct thread_stack *entry);
