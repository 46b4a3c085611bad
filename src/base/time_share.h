#pragma once

/* A bound on work whose amount a target chooses: it may take some time at first, and then a share
 * of the time that passes. Its state is one moment, which is 0 at first. */

#include "base/clock.h"

struct time_share {
	uint64_t at_first_ns;
	uint64_t one_in;
};

static inline bool time_share_allows(const struct time_share *share, uint64_t busy_until,
				     uint64_t now)
{
	return busy_until <= now + share->at_first_ns * share->one_in;
}

/* `start` is on the clock that time_share_allows() is given. */
static inline void time_share_charge(const struct time_share *share, uint64_t *busy_until,
				     uint64_t start, uint64_t spent_ns)
{
	*busy_until = MAX(*busy_until, start) + spent_ns * share->one_in;
}
