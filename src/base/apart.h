#pragma once

/* Keeping a stalled FUSE file system from holding this process. A thread that waits for such a
 * server cannot be killed, and even closing one of its files waits. So the waiting is left to other
 * processes, which nobody waits for. */

#include <sys/types.h>

#include "base/util.h"

/* Calls `action` in a process that shares this one's memory and descriptors, while the calling
 * thread waits in a way that an exit ends. That process's id is in `*pid` meanwhile. Gives the CPU
 * time that it used. */
uint64_t apart_call(void (*action)(void *argument), void *argument, pid_t *pid);

/* Whether such a process is still there. */
bool apart_is_waiting(void);

/* Leaves the closing of all descriptors to another process, once this one has ended. Call it just
 * before the exit. Safe in a signal handler. */
void apart_leave_descriptors(void);
