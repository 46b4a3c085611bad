#pragma once

/* Single-steps another program with ptrace. Its true callers are known from the calls and returns
 * that it has executed, which owes nothing to any unwinder. */

#include "own_stack.h"

/* `pcs` are those that the frames should have, innermost first. */
typedef void step_visitor(const uint64_t *pcs, size_t count);

enum stepping {
	STEP_ALL,
	STEP_WITHOUT_TABLES, /* the same, as if no file had an .eh_frame */
	STEP_AFTER_LOADING, /* from the program's own entry point, where it has no callers either */
};

/* Runs `command`, which must succeed. Before each instruction of each of its threads, `modules` and
 * `own_stack` are made to describe that thread, and `visit` is called. */
void step_through(char *const command[], enum stepping stepping, step_visitor *visit);
