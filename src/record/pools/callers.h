#pragma once

/* Which Python thread is a pool's caller: the only one that is inside the pool's library.
 *
 * A thread that was off the CPU at a roll has shown its native frames. One that was running has
 * shown only its Python frames. It counts as inside a library if some whole stack, from before or
 * after, shows those frames calling into that library. */

#include "collect/observation.h"
#include "record/pools/pool_libraries.h"

/* A Python thread as a roll found it. */
struct candidate {
	uint64_t path;        /* a digest of its Python frames; 0 if they could not be read */
	uint64_t instruction; /* likewise of the innermost */
	stack_id stack;
	label_set_id labels;
	struct pool_traces traces;
	bool holds_gil;
};

/* What Python frames have been seen to call. A zeroed one is ready. */
struct known_calls {
	struct table by_digest;
};

struct candidate candidate_of(const struct observation *observation, struct pool_traces traces);

/* Whether a candidate's own frames show that it is the caller of none of these pools. */
static inline bool candidate_is_outside(const struct candidate *candidate, pool_set pools)
{
	const struct pool_traces *traces = &candidate->traces;

	return traces->reaches_python && !((traces->inner | traces->outer) & pools & ~traces->home);
}

void known_calls_learn(struct known_calls *calls, const struct candidate *seen);

/* False unless exactly one candidate can be meant. `caller` gets the fullest stack that is known to
 * lead to its Python frames. */
bool known_calls_choose(const struct known_calls *calls, const struct candidate *candidates,
			size_t count, pool_set pool, struct candidate *caller);

void known_calls_clear(struct known_calls *calls);
