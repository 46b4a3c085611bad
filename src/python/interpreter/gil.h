#pragma once

/* The GIL of a running interpreter: whether it is in use, and which futexes are its own. The
 * functions that read the target's memory belong in a worker. */

#include "bpf/records.h"
#include "python/interpreter/runtime.h"

/* Known from 3.7 on. Whoever reads there must check that the head names its holder. */
struct gil_place python_gil_place(const struct python_runtime *runtime);

/* False only for a free-threaded build in which nothing has switched the GIL on. */
bool python_gil_is_enabled(const struct python_runtime *runtime, const struct memory *memory);

/* Whether a thread that waits on the futex at `address` is waiting for the GIL. That needs no
 * symbols. `thread_state` may be 0. */
bool python_gil_owns_futex(const struct python_runtime *runtime, const struct memory *memory,
			   uint64_t thread_state, uint64_t address);
