#pragma once

/* Whom a thread waits for, in words. */

#include <stdio.h>

#include "profile/snapshot.h"

/* As in `waits for the Lock accounts, held by thread 12 "audit"`. The thread has a wait, or waits
 * for the GIL. */
void dump_print_wait(FILE *stream, const struct process_snapshot *process,
		     const struct thread_snapshot *thread);

/* As in `12 "audit"`. */
void dump_print_thread_name(FILE *stream, const struct thread_snapshot *thread);
