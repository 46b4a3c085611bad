#pragma once

/* An await chain leads from a coroutine to what it awaits, and on from there. It is read in 3.8
 * and later.
 *
 * An awaitable that is an instance of a class, or is compiled, has no frame and does not say what
 * it awaits. It is an opaque link. The chain goes on past it only to something that it holds and
 * that is suspended on the very future for which the task, and no other task, is waiting. */

#include "python/tasks/generator.h"

struct await_chain {
	enum await_state state;          /* of the outermost */
	VECTOR(struct await_link) links; /* outermost first; none while it runs */
	uint64_t root_frame;             /* of the outermost; 0 if that is opaque */
	bool is_cut;
};

struct await_start {
	uint64_t task;
	uint64_t coroutine;
	uint64_t awaited; /* the future for which the task is waiting, or 0 */
	size_t max_links;
};

/* Replaces the chain's contents. False if it cannot be read, or was caught changing. */
bool await_chain_read(struct object_reader *reader, const struct await_start *start,
		      struct await_chain *chain);

bool await_chain_equals(const struct await_chain *left, const struct await_chain *right);

void await_chain_clear(struct await_chain *chain);
