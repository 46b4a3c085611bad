#pragma once

/* An outbox holds encoded profiles on their way to one destination. Its thread delivers them in
 * order and tries again after failures, so that whoever posts one never waits. */

#include "base/log.h"
#include "export/bytes.h"

struct outbox;

/* What came of one attempt at delivery. A zeroed one is a success. */
struct attempt {
	struct error *error;
	unsigned int max_attempts; /* how many a payload gets if they fail like this */
	uint64_t retry_after_ns;   /* the least that the destination asks to be left alone */
};

/* Where an outbox delivers to. The first member of each kind of destination. */
struct sink {
	const char *name;

	/* Posts what should be delivered for an interval's profile. */
	struct error *(*encode)(const struct sink *sink, const struct profile *profile,
				struct outbox *outbox);

	/* On the outbox's thread. `time_ns` is when the profile began, since the Unix epoch. */
	struct attempt (*deliver)(struct sink *sink, const struct bytes *payload, int64_t time_ns,
				  struct outbox *outbox);

	void (*free)(struct sink *sink);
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

/* Owns `sink`, even if it fails. Past `max_bytes` the oldest payloads are dropped. */
MUST_USE struct error *outbox_start(struct sink *sink, size_t max_bytes,
				    const struct logger *logger, struct outbox **out);

/* Encodes a profile and queues the result. A failure is counted and logged. */
void outbox_add_profile(struct outbox *outbox, const struct profile *profile);

/* For a sink's encode(). Owns the payload, even if it fails. */
MUST_USE struct error *outbox_post(struct outbox *outbox, struct bytes payload, int64_t time_ns);

/* For a sink's deliver(): whether the time for the last flush is up. */
bool outbox_is_overdue(struct outbox *outbox);

struct outbox_status outbox_status(struct outbox *outbox);

/* Begins the last flush, which ends by `deadline` on the monotonic clock. */
void outbox_flush(struct outbox *outbox, uint64_t deadline);

/* Waits for the last flush, and warns if anything was ever lost. Accepts NULL. */
void outbox_free(struct outbox *outbox);
