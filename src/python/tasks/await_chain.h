#pragma once

/* An await chain leads from a coroutine to what it awaits, and on from there. It is read in 3.11
 * and later. */

#include "python/objects/object.h"

#define AWAIT_CHAIN_MAX_LINKS 1024

enum await_state {
	AWAIT_NOT_STARTED,
	AWAIT_SUSPENDED,
	AWAIT_RUNNING,
	AWAIT_FINISHED,
	AWAIT_FOREIGN, /* not written in Python, so nothing is known */
};

struct await_link {
	uint64_t frame;
	uint64_t code;
	int64_t position; /* bytes into the bytecode */
};

struct await_chain {
	enum await_state state;          /* of the outermost */
	VECTOR(struct await_link) links; /* outermost first; none while it runs */
	bool is_cut;
};

/* Replaces the chain's contents. False if it cannot be read, or was caught changing. */
bool await_chain_read(struct object_reader *reader, uint64_t coroutine, struct await_chain *chain);

bool await_chain_equals(const struct await_chain *left, const struct await_chain *right);

void await_chain_clear(struct await_chain *chain);
