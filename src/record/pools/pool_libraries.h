#pragma once

/* The libraries that are known to have a pool of threads, and what a stack says about them. Any
 * other library's threads may be working for nobody, as those of a client or an allocator are. */

#include "stack/stacks.h"

/* What one stack shows. */
struct pool_traces {
	bool is_whole;   /* the native frames reach the thread's start */
	bool shows_home; /* and some are of a library, as none is while a thread starts or ends */
	pool_set home;   /* the pool whose library started the thread; 0 if none, or not known */
	pool_set inner;  /* the libraries that the innermost Python frame has called into */
	pool_set outer;  /* those that have called back into Python */
	bool reaches_python; /* no frame is missing that `inner` could lack */
	bool is_spinning;    /* if it is a pool thread's stack */
};

/* A zeroed one is ready. */
struct pool_libraries {
	struct table modules; /* by serial */
};

/* For the sample that `stacks` was last given. */
struct pool_traces pool_libraries_trace(struct pool_libraries *libraries,
					const struct stacks *stacks, const struct sample *sample);

void pool_libraries_clear(struct pool_libraries *libraries);
