#pragma once

/* An outbox holds encoded profiles on their way to one destination. Its thread delivers them in
 * order and tries again after failures, so that whoever posts one never waits. */

#include <limits.h>

#include "base/log.h"
#include "export/bytes.h"

struct outbox;

#define MAX_BATCH 256

/* One encoded profile. */
struct parcel {
	struct bytes bytes;
	int64_t time_ns; /* when the profile began, since the Unix epoch */
	size_t weight;   /* by the sink's own measure */
};

/* The parcels of one attempt at delivery, the oldest first. */
struct batch {
	struct parcel *parcels[MAX_BATCH];
	size_t count;
	size_t weight;
};

/* For a failure that does not count as an attempt. */
#define ANY_ATTEMPTS UINT_MAX

/* What came of one attempt at delivery. A zeroed one is a success. */
struct attempt {
	struct error *error;
	unsigned int max_attempts; /* how many a parcel gets if they fail like this */
	uint64_t retry_after_ns;   /* the least that the destination is to be left alone */
	size_t taken;              /* how many parcels arrived, after a failure that is final */
	bool should_split;         /* none arrived, but some might without the others */
};

/* Where an outbox delivers to. The first member of each kind of destination. */
struct sink {
	const char *name;

	/* Posts what should be delivered for an interval's profile. */
	struct error *(*encode)(const struct sink *sink, const struct profile *profile,
				struct outbox *outbox);

	/* On the outbox's thread. */
	struct attempt (*deliver)(struct sink *sink, const struct batch *batch,
				  struct outbox *outbox);

	void (*free)(struct sink *sink);

	/* On that thread too: the most parcels in a batch that holds this one. NULL if each goes
	 * alone. */
	size_t (*limit)(const struct sink *sink, const struct parcel *parcel);
	size_t max_weight; /* of a batch of several */
};

enum outcome {
	OUTCOME_DELIVERED,
	OUTCOME_FAILED,  /* refused for good, or out of attempts */
	OUTCOME_DROPPED, /* for lack of room or of time */
	OUTCOME_COUNT,
};

struct outbox_status {
	const char *name;
	uint64_t outcomes[OUTCOME_COUNT];
	uint64_t retries;
	uint64_t queued_bytes;
};

/* Owns `sink`, even if it fails. Past `max_bytes` the oldest parcels are dropped. */
MUST_USE struct error *outbox_start(struct sink *sink, size_t max_bytes,
				    const struct logger *logger, struct outbox **out);

/* Encodes a profile and queues the result. A failure is counted and logged. */
void outbox_add_profile(struct outbox *outbox, const struct profile *profile);

/* For a sink's encode(). Owns the parcel's bytes, even if it fails. */
MUST_USE struct error *outbox_post(struct outbox *outbox, struct parcel parcel);

/* For a sink's deliver(): whether the time for the last flush is up. */
bool outbox_is_overdue(struct outbox *outbox);

struct outbox_status outbox_status(struct outbox *outbox);

/* Begins the last flush, which ends by `deadline` on the monotonic clock. */
void outbox_flush(struct outbox *outbox, uint64_t deadline);

/* Waits for the last flush, and warns if anything was ever lost. Accepts NULL. */
void outbox_free(struct outbox *outbox);
