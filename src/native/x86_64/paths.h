#pragma once

/* A path is one way that a thread can take through a function's machine code. A search finds a path
 * to an aim, such as the function's exit, and sums up what its instructions do.
 *
 * Nothing says where a function ends. A call that never returns is followed by unrelated code, so
 * a search passes a call only if it must, looks into the callee first, and checks the alignment of
 * the stack where that leaves a doubt. */

#include "base/vector.h"
#include "native/unwind/callees.h"
#include "native/x86_64/jump_table.h"

#define SEEN_SLOTS 4096

enum aim {
	AIM_EXIT,        /* a return, or a tail call */
	AIM_PROLOGUE,    /* a sign that the search began where the function has no frame yet */
	AIM_INSTRUCTION, /* the one at `goal` */
	AIM_CALL,        /* the call that ends at `goal`; any call if that is 0 */
};

struct path {
	uint64_t address;
	struct effects effects;
	struct dispatch dispatch;
	uint64_t callee; /* of the latest call; 0 if it was indirect */
	/* The calls that are not known to return, and the highest stack pointer at any of them. */
	int doubtful_calls;
	struct recovery sp_at_call;
	bool has_passed_unknown; /* one of them was through a pointer, or to an import */
	/* After such a call came a long jump ahead, as from a function's cold part. */
	bool may_be_cold;
	bool is_in_call;       /* the call before `address` has not been judged yet */
	bool is_in_epilogue;   /* the stack has shrunk since the latest branch or call */
	bool may_have_strayed; /* a function could begin after the latest doubtful call */
	bool ends_in_return;
};

/* What all the searches for one rule share. */
struct explorer {
	struct code_reader reader;
	struct callees *callees;
	int callee_budget; /* instructions left for looking into callees */
};

/* Set the members of the first group; release with search_finish(). */
struct search {
	struct explorer *explorer;
	enum aim aim;
	uint64_t goal;
	int budget;       /* instructions left */
	bool skips_ahead; /* takes every forward branch */

	bool is_incomplete; /* some way could not be followed */
	bool has_met_call;
	bool is_stuck;
	struct path stuck; /* the first way that ended at a jump with unknown targets */

	int depth;
	bool has_seen_save, has_seen_frame;
	VECTOR(struct path) open;
	/* The instructions visited. A collision costs a repeat, which the budget bounds. */
	uint32_t seen[SEEN_SLOTS];
};

/* Finds a way from `start` to the search's aim. With `is_return`, a call ends at `start`. After a
 * failure, the next search for an exit or a goal skips the code that this one has ruled out. */
bool search_from(struct search *search, uint64_t start, bool is_return, struct path *path);

void search_finish(struct search *search);

/* Whether a frame that ends at `cfa` agrees with the stack's alignment at the path's calls. */
bool path_fits_frame(const struct path *path, struct recovery cfa);
