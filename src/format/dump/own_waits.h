#pragma once

/* The table with which a dump of tasks begins: the program's own lines at which they wait. A
 * server's threads show only its loop, and a task's stack is mostly its framework. */

#include "format/dump/dump.h"
#include "format/dump/groups.h"

/* Prints nothing if no task is in own code. It also moves the groups that are to the front, and
 * otherwise keeps their order. */
MUST_USE struct error *dump_lead_with_own_waits(FILE *stream, dump_groups *tasks,
						const struct dump_options *options);

/* Ends a line of text as in "debit: with ledger:". */
void dump_print_function_and_source(FILE *stream, const struct process_snapshot *process,
				    const struct frame *frame, const struct dump_options *options);
