#pragma once

/* Reading one greenlet. A greenlet that is switched away from is parked: its frames are on no
 * thread's stack, and it keeps the innermost. The library's structures are private, so each is
 * checked against what it must point to. */

#include "python/tasks/await_chain.h"

struct greenlet_library {
	uint64_t type;
	/* Up to 1.1 a greenlet's state is in its object. From 2.0 that points to it. */
	bool is_state_inline;
	uint32_t life_member; /* after the header: a word that is 0 in one that cannot be parked */
	bool unlinks_callers; /* 3.0.0 and 3.0.1 do, from Python 3.12 */
};

/* False if the main interpreter has not imported it. This looks through sys.modules. */
bool greenlet_library_find(struct object_reader *reader, struct greenlet_library *library);

struct greenlet_state {
	/* AWAIT_FINISHED stands for all that is not to be listed: one that has not started, a
	 * thread's main greenlet while it runs, and what is no greenlet. */
	enum await_state state;
	uint64_t top_frame; /* a frame object; 0 unless it is parked in Python code */
	/* What follows that in its state. From 3.11 one is the frame itself; which, differs with
	 * every release. */
	uint64_t saved_words[12];
	bool is_main;
};

struct greenlet_state greenlet_state_of(struct object_reader *reader,
					const struct greenlet_library *library, uint64_t address);

/* Replaces the chain's contents with the greenlet's frames. They count only if the same are read
 * twice. False if it was caught changing. */
bool greenlet_read(struct object_reader *reader, const struct greenlet_library *library,
		   uint64_t address, size_t max_links, struct await_chain *chain);

/* Its attribute `name`, as gevent has, else its class's. The caller frees it. */
char *greenlet_name_of(struct object_reader *reader, const struct greenlet_library *library,
		       uint64_t address);
