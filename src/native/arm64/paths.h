#pragma once

/* A path is one way that a thread can take through a function's machine code. A search finds a path
 * to the function's exit or to a goal, and sums up what its instructions do.
 *
 * Nothing says where a function ends, and a call that never returns is followed by unrelated code.
 * But a call overwrites x30. So a path that has strayed into another function gives itself away: it
 * saves that value, or returns to it. */

#include "base/vector.h"
#include "native/arm64/effects.h"

struct path {
	uint64_t address;
	struct effects effects;
	int calls;
	uint64_t callee;     /* of the latest call; 0 if it was indirect */
	bool is_in_epilogue; /* x30 was restored and the stack has shrunk, with no call since */
	bool has_lost_sp;    /* as it returned, it released an unknown amount of stack */
	struct recovery pc;  /* where it leaves to, once it has arrived at an exit */
};

/* Set the members of the first group. */
struct search {
	struct code_reader *reader;
	uint64_t goal;       /* 0 for the function's exit */
	bool goal_is_return; /* it must be reached by the call before it */
	int budget;          /* instructions left */
	bool is_certain;     /* passes a call only after a prologue that it has seen */
	bool skips_ahead;    /* takes every forward branch */

	/* On some path, x30 is overwritten before it is saved. So it is not the return address. */
	bool has_seen_frame;
	/* On some path, a register that calls preserve is put to use before it is saved. */
	bool has_seen_saved_register;
	/* On some path, x29 is used as a frame pointer before it is changed. */
	bool has_seen_frame_pointer;
	bool has_set_frame_pointer;
	struct path to_frame; /* the first that did so, before any call */
	bool is_stuck;
	struct path stuck; /* the first that ended at a jump with unknown targets */
};

/* Finds a path from `start`. With `is_return`, a call ends there. */
bool search_from(struct search *search, uint64_t start, bool is_return, struct path *path);

/* The start of the run of instructions without a branch that leads to `address`, but no further
 * back than a prologue or an epilogue is long. With `passes_branches`, a conditional one may be in
 * the run. */
uint64_t run_start(struct code_reader *reader, uint64_t address, bool passes_branches);

/* The end of such a run from `address` on, with conditional branches. */
uint64_t run_end(struct code_reader *reader, uint64_t address);

/* The effects of such a run. */
void run_effects(struct code_reader *reader, uint64_t start, uint64_t end, struct effects *effects);
