#pragma once

/* What a stack says of asyncio's tasks and of greenlets: how one waits, and whether a thread is an
 * event loop that has none to run. */

#include "shape/own_code.h"

/* Whether it is of a task that waits for other tasks, which have stacks of their own. */
bool stack_waits_for_tasks(const struct ranked_stack *stack);

/* Whether the frame at `line` waits as housekeeping does: for a time, a queue or an event. */
bool line_waits_idly(const struct ranked_stack *stack, size_t line);

/* Whether a thread that sleeps with this stack is in the poll of an event loop. */
bool stack_is_in_event_loop(const struct ranked_stack *stack);
