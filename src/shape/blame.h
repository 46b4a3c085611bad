#pragma once

/* Blame is the answer for one stack: which line it is charged to, and what the time went into. */

#include "shape/own_code.h"

#define LIBRARY_OWN_CODE "own code"
#define CALL_OF_NOTHING "the line itself" /* for showing an empty call */
#define MAX_CALL_TEXT 512

/* Its strings are raw text. They are borrowed from the frames or from `names`, and are empty where
 * there is nothing to say. */
struct blame {
	/* The position of the innermost own frame, else of the innermost line of a package, else of
	 * the standard library. Without managed frames it is a native function. */
	size_t line;
	bool is_own;
	const char *call; /* what an own line called: "loads (json)", "import pandas", "[polars]" */
	const char *work; /* "[gc]", "[idle spinning]", a system call or "page fault" */
	const char *library; /* whose code ran: "pandas", "json", LIBRARY_OWN_CODE, "[gc]" */
};

/* The stack has at least one frame. False without memory. */
MUST_USE bool blame_stack(const struct ranked_stack *stack, struct pool *names,
			  struct blame *blame);

/* Among managed programs, another program's executable is not own code but one more library. This
 * corrects the blame so; without memory its library becomes NULL. */
void blame_only_sources(const struct ranked_stack *stack, struct pool *names, struct blame *blame);

/* What a stack does beyond its line, innermost first: the system call, the native function behind
 * it, the managed function behind that, and the own line's call. A managed line that runs has only
 * its work and its call. */
void blame_spell_chain(const struct ranked_stack *stack, const struct blame *blame, bool is_waiting,
		       char text[MAX_CALL_TEXT]);

/* How many frames of a thread that is off the CPU tell what it waits for. The last is the C
 * library's function or the kernel's entry; all that follows is the same for every wait. */
size_t blame_wait_depth(const struct ranked_stack *stack);
