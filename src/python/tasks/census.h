#pragma once

/* A census knows a process's suspended tasks from one look to the next, and chooses which to read
 * when there is no time for all. It reads nothing itself.
 *
 * The tasks are in four classes, which share the time equally, so that thousands that never move
 * do not crowd out the few that do. In each class the tasks have fixed, scattered places on a
 * circle, and each look takes the next arc. A task's chance is the length of the arc, which is
 * settled before it is read. Weighing each reading by the inverse makes every sum unbiased.
 *
 * Tasks that end between a listing and their reading would be lost, with none of those that begin
 * meanwhile to make up for them. So the addresses of lively tasks stay candidates for a while after
 * they end: the allocator gives them to the next. */

#include "base/table.h"
#include "base/vector.h"

enum census_class {
	CENSUS_LIVELY,  /* it came or moved a moment ago */
	CENSUS_VACANT,  /* likewise, but it has ended since */
	CENSUS_SETTLED, /* it came or moved earlier */
	CENSUS_ANCIENT, /* it was there at the first look, and has not been seen to move */
	CENSUS_CLASS_COUNT
};

struct census_pick {
	uint64_t candidate;
	double chance;
	enum census_class class;
};

typedef VECTOR(struct census_pick) census_picks;

/* A zeroed one has had no look. */
struct census {
	struct table entries; /* by candidate */
	uint64_t added_count;
	uint32_t look_count;
	uint64_t now;
	uint64_t next_to_glance_at; /* a candidate, or 0 for the first */
	uint64_t arc_starts[CENSUS_CLASS_COUNT];
};

/* Begins a look with what has been listed. Candidates that a partial listing lacks are kept, until
 * they are forgotten. No more than `limit` are. */
void census_update(struct census *census, const uint64_t *candidates, size_t count, bool is_whole,
		   size_t limit, uint64_t now);

/* Whether it is known, and not lively. */
bool census_is_old(const struct census *census, uint64_t candidate);

/* Gives a few bytes' worth of a candidate's state, which is much cheaper than reading it. */
typedef uint64_t census_glancer(void *context, uint64_t candidate);

/* Glances at those that are not lively, going on from the last time, until all are done or the
 * monotonic clock passes `deadline`. Any that has changed since its last glance is lively. */
void census_glance(struct census *census, census_glancer *glance, void *context, uint64_t deadline);

/* Appends about `quota` picks, or all there are; the lively ones first. False without memory. */
MUST_USE bool census_choose(struct census *census, double quota, census_picks *picks);

/* Notes how a candidate was found. Gives whether its fingerprint is as it was the last time. */
bool census_note(struct census *census, uint64_t candidate, uint64_t fingerprint);

/* For a candidate that is no task any more, which a partial listing cannot tell. */
void census_forget(struct census *census, uint64_t candidate);

void census_clear(struct census *census);
