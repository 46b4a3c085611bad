#pragma once

/* A claim is a frame's `with` block on a lock. A plain lock records no owner, so its owner is the
 * thread with the only claim, unless anything suggests that the lock was released meanwhile. */

#include "python/locks/releasers.h"

struct claim {
	size_t thread;
	const lock_frames *frames; /* of that thread */
	size_t frame;              /* an index into those */
	size_t depth;              /* as in struct with_block */
};

/* A zeroed one is empty. */
struct claims {
	struct table locks;
	struct releasers releasers;
};

/* Makes a lock one of those whose claims are noted. */
MUST_USE bool claims_want(struct claims *claims, uint64_t lock);

/* Notes what a thread does with those locks. `awaited` is the one that it waits for, or 0. The
 * frames must outlive the claims. */
void claims_survey(struct claims *claims, struct lock_reader *reader, size_t thread,
		   const lock_frames *frames, uint64_t awaited);

/* The outermost claim of the only thread that has any, or NULL. It may be stale. */
const struct claim *claims_find(const struct claims *claims, uint64_t lock);

/* Whether that claim shows who holds a plain lock. Every thread must have been surveyed. */
bool claims_are_certain(struct claims *claims, struct lock_reader *reader, uint64_t lock);

void claims_clear(struct claims *claims);
