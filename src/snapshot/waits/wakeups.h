#pragma once

/* Tells whether a process counts on a signal to end a wait, as `make` does for its children's ends.
 * A handler that only ends the program does not undo a deadlock, so this goes by the known idioms.
 * It reads /proc, and belongs in a worker. */

#include "process/children.h"
#include "process/system_call.h"
#include "profile/thread_wait.h"

/* `wait` has its peers. True also if that cannot be told. */
bool signal_may_end_wait(struct children *all, pid_t pid, bool is_python,
			 const struct system_call *call, const struct thread_wait *wait);
