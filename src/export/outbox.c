#include "export/outbox.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/clock.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_BACKOFF_NS (30 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SECOND)
#define WARNING_INTERVAL_NS (60 * NS_PER_SECOND)

/* A sink notices within a second that its time is up, unless the kernel holds it. */
#define JOIN_GRACE_NS (2 * NS_PER_SECOND)

struct payload {
	struct parcel parcel; /* first, so that a batch leads back to its payloads */
	STAILQ_ENTRY(payload) link;
	unsigned int attempts;
	size_t max_batch; /* of a batch that it begins */
};

struct outbox {
	struct sink *sink;
	size_t max_bytes;
	const struct logger *logger;
	pthread_t thread;

	/* The thread's own. */
	uint64_t warned_at;
	bool owes_good_news;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, payload) queue;
	struct outbox_status status;
	uint64_t backoff_ns;
	uint64_t resume_at;
	uint64_t unwelcome_until; /* by the destination's own word */
	uint64_t deadline;        /* 0 until the last flush */
};

/* The functions from here to run() are called with the lock held. */

static void settle(struct outbox *outbox, struct payload *payload, enum outcome outcome)
{
	outbox->status.outcomes[outcome]++;
	free(payload->parcel.bytes.data);
	free(payload);
}

static struct payload *take_oldest(struct outbox *outbox)
{
	struct payload *payload = STAILQ_FIRST(&outbox->queue);

	STAILQ_REMOVE_HEAD(&outbox->queue, link);
	outbox->status.queued_bytes -= payload->parcel.bytes.size;
	return payload;
}

/* The newest stays, however large it is. */
static void drop_excess(struct outbox *outbox)
{
	while (outbox->status.queued_bytes > outbox->max_bytes &&
	       STAILQ_NEXT(STAILQ_FIRST(&outbox->queue), link))
		settle(outbox, take_oldest(outbox), OUTCOME_DROPPED);
}

static struct payload *payload_at(const struct batch *batch, size_t index)
{
	return (struct payload *)batch->parcels[index];
}

static void take_batch(struct outbox *outbox, struct batch *batch)
{
	const struct sink *sink = outbox->sink;
	size_t max_count = STAILQ_FIRST(&outbox->queue)->max_batch;

	batch->count = batch->weight = 0;
	do {
		struct parcel *next = &STAILQ_FIRST(&outbox->queue)->parcel;
		size_t limit = sink->limit ? sink->limit(sink, next) : 1;

		max_count = MIN(max_count, limit);
		if (batch->count &&
		    (batch->count >= max_count || batch->weight + next->weight > sink->max_weight))
			return;
		batch->parcels[batch->count++] = &take_oldest(outbox)->parcel;
		batch->weight += next->weight;
	} while (!STAILQ_EMPTY(&outbox->queue));
}

/* Returns a batch to the queue, less its parcels before `first`. */
static void put_back(struct outbox *outbox, const struct batch *batch, size_t first)
{
	for (size_t i = batch->count; i-- > first;) {
		struct payload *payload = payload_at(batch, i);

		STAILQ_INSERT_HEAD(&outbox->queue, payload, link);
		outbox->status.queued_bytes += payload->parcel.bytes.size;
		outbox->status.retries++;
	}
	drop_excess(outbox);
}

/* False once the last flush is over. */
static bool await_turn(struct outbox *outbox)
{
	for (;;) {
		uint64_t now = monotonic_ns();
		bool is_empty = STAILQ_EMPTY(&outbox->queue);
		struct timespec resume_at = timespec_from_ns(outbox->resume_at);

		if (outbox->deadline &&
		    (is_empty || MAX(now, outbox->resume_at) >= outbox->deadline))
			return false;
		if (is_empty)
			pthread_cond_wait(&outbox->changed, &outbox->lock);
		else if (now < outbox->resume_at)
			pthread_cond_clockwait(&outbox->changed, &outbox->lock, CLOCK_MONOTONIC,
					       &resume_at);
		else
			return true;
	}
}

static void leave_alone(struct outbox *outbox, uint64_t span_ns)
{
	outbox->unwelcome_until = monotonic_ns() + MIN(span_ns, MAX_RETRY_AFTER_NS);
	outbox->resume_at = outbox->unwelcome_until;
}

/* The clock's lowest digits are random enough to keep a fleet from retrying in step. */
static void back_off(struct outbox *outbox, uint64_t retry_after_ns)
{
	uint64_t now = monotonic_ns();
	uint64_t span = MIN(outbox->backoff_ns * 2 ?: FIRST_BACKOFF_NS, MAX_BACKOFF_NS);

	outbox->backoff_ns = span;
	leave_alone(outbox, retry_after_ns);
	outbox->resume_at = MAX(now + span / 2 + now % 1000 * (span / 2000), outbox->resume_at);
}

/* The batch goes again in two halves. */
static void split(struct outbox *outbox, const struct batch *batch)
{
	size_t half = batch->count / 2;

	for (size_t i = 0; i < batch->count; i++)
		payload_at(batch, i)->max_batch = (i < half ? half : batch->count) - i;
	put_back(outbox, batch, 0);
}

/* Only the first parcel pays for the attempt, or an outage would cost whole batches at a time. */
static void retry(struct outbox *outbox, const struct batch *batch, const struct attempt *attempt)
{
	struct payload *first = payload_at(batch, 0);
	bool is_spent =
		attempt->max_attempts != ANY_ATTEMPTS && ++first->attempts >= attempt->max_attempts;

	back_off(outbox, attempt->retry_after_ns);
	if (is_spent)
		settle(outbox, first, OUTCOME_FAILED);
	put_back(outbox, batch, is_spent);
}

static void conclude(struct outbox *outbox, const struct batch *batch,
		     const struct attempt *attempt)
{
	size_t taken = attempt->error ? attempt->taken : batch->count;

	if (attempt->error && attempt->max_attempts > 1) {
		retry(outbox, batch, attempt);
		return;
	}
	if (!attempt->error)
		outbox->backoff_ns = 0;
	leave_alone(outbox, attempt->retry_after_ns);
	for (size_t i = 0; i < batch->count; i++)
		settle(outbox, payload_at(batch, i),
		       i < taken ? OUTCOME_DELIVERED : OUTCOME_FAILED);
}

static void report(struct outbox *outbox, const struct error *error)
{
	uint64_t now = monotonic_ns();

	if (!error && outbox->owes_good_news) {
		log_warning(outbox->logger, "%s: delivery works again", outbox->sink->name);
		outbox->owes_good_news = false;
	} else if (error && (!outbox->warned_at || now - outbox->warned_at > WARNING_INTERVAL_NS)) {
		log_warning(outbox->logger, "%s: %s%s%s", outbox->sink->name, error->cause,
			    error->cure ? "; " : "", error->cure ?: "");
		outbox->warned_at = now;
		outbox->owes_good_news = true;
	}
}

static void *run(void *context)
{
	struct outbox *outbox = context;
	struct batch batch;

	pthread_mutex_lock(&outbox->lock);
	while (await_turn(outbox)) {
		take_batch(outbox, &batch);
		pthread_mutex_unlock(&outbox->lock);

		struct attempt attempt = outbox->sink->deliver(outbox->sink, &batch, outbox);
		bool is_split = attempt.should_split && batch.count > 1;
		if (!is_split)
			report(outbox, attempt.error);

		pthread_mutex_lock(&outbox->lock);
		if (is_split)
			split(outbox, &batch);
		else
			conclude(outbox, &batch, &attempt);
		error_free(attempt.error);
	}
	while (!STAILQ_EMPTY(&outbox->queue))
		settle(outbox, take_oldest(outbox), OUTCOME_DROPPED);
	pthread_mutex_unlock(&outbox->lock);
	return NULL;
}

struct error *outbox_start(struct sink *sink, size_t max_bytes, const struct logger *logger,
			   struct outbox **out)
{
	AUTO_FREE struct outbox *outbox = malloc(sizeof(*outbox));

	if (!outbox) {
		sink->free(sink);
		return error_oom();
	}
	*outbox = (struct outbox){ .sink = sink,
				   .max_bytes = max_bytes,
				   .logger = logger,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER,
				   .status.name = sink->name };
	STAILQ_INIT(&outbox->queue);

	int code = pthread_create(&outbox->thread, NULL, run, outbox);
	if (code) {
		sink->free(sink);
		return error_system(code, NULL, "cannot start a thread");
	}
	*out = TAKE(outbox);
	return NULL;
}

void outbox_add_profile(struct outbox *outbox, const struct profile *profile)
{
	struct error *error = outbox->sink->encode(outbox->sink, profile, outbox);

	if (error)
		log_warning(outbox->logger, "%s: cannot encode a profile: %s", outbox->sink->name,
			    error->cause);
	pthread_mutex_lock(&outbox->lock);
	outbox->status.outcomes[OUTCOME_DROPPED] += error != NULL;
	pthread_cond_signal(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
	error_free(error);
}

struct error *outbox_post(struct outbox *outbox, struct parcel parcel)
{
	struct payload *payload = malloc(sizeof(*payload));

	if (!payload) {
		free(parcel.bytes.data);
		return error_oom();
	}
	*payload = (struct payload){ parcel, .max_batch = MAX_BATCH };
	pthread_mutex_lock(&outbox->lock);
	STAILQ_INSERT_TAIL(&outbox->queue, payload, link);
	outbox->status.queued_bytes += parcel.bytes.size;
	drop_excess(outbox);
	/* While there is room, the thread sleeps until it can batch the whole interval. */
	if (outbox->status.queued_bytes > outbox->max_bytes / 2)
		pthread_cond_signal(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
	return NULL;
}

bool outbox_is_overdue(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);

	bool is_overdue = outbox->deadline && monotonic_ns() >= outbox->deadline;
	pthread_mutex_unlock(&outbox->lock);
	return is_overdue;
}

struct outbox_status outbox_status(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);

	struct outbox_status status = outbox->status;
	pthread_mutex_unlock(&outbox->lock);
	return status;
}

void outbox_flush(struct outbox *outbox, uint64_t deadline)
{
	pthread_mutex_lock(&outbox->lock);
	if (!outbox->deadline) {
		outbox->deadline = deadline;
		outbox->resume_at = outbox->unwelcome_until;
		outbox->backoff_ns = 0;
	}
	pthread_cond_signal(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
}

void outbox_free(struct outbox *outbox)
{
	if (!outbox)
		return;
	outbox_flush(outbox, monotonic_ns());

	uint64_t now = monotonic_ns();
	uint64_t patience_ns = MAX(outbox->deadline, now) - now + JOIN_GRACE_NS;
	struct timespec limit = timespec_from_ns(clock_ns(CLOCK_REALTIME) + patience_ns);
	if (pthread_timedjoin_np(outbox->thread, NULL, &limit) != 0) {
		/* The thread still uses the outbox. */
		log_warning(outbox->logger, "%s: gave up waiting for the last delivery",
			    outbox->sink->name);
		return;
	}

	const uint64_t *outcomes = outbox->status.outcomes;
	uint64_t lost = outcomes[OUTCOME_FAILED] + outcomes[OUTCOME_DROPPED];
	if (lost)
		log_warning(outbox->logger,
			    "%s: %" PRIu64 " of %" PRIu64 " profiles were not delivered",
			    outbox->sink->name, lost, lost + outcomes[OUTCOME_DELIVERED]);
	outbox->sink->free(outbox->sink);
	free(outbox);
}
