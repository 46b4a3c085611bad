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
	STAILQ_ENTRY(payload) link;
	struct bytes bytes;
	int64_t time_ns;
	unsigned int attempts;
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
	free(payload->bytes.data);
	free(payload);
}

static struct payload *take_oldest(struct outbox *outbox)
{
	struct payload *payload = STAILQ_FIRST(&outbox->queue);

	STAILQ_REMOVE_HEAD(&outbox->queue, link);
	outbox->status.queued_bytes -= payload->bytes.size;
	return payload;
}

/* The newest stays, however large it is. */
static void count_in(struct outbox *outbox, const struct payload *payload)
{
	outbox->status.queued_bytes += payload->bytes.size;
	while (outbox->status.queued_bytes > outbox->max_bytes &&
	       STAILQ_NEXT(STAILQ_FIRST(&outbox->queue), link))
		settle(outbox, take_oldest(outbox), OUTCOME_DROPPED);
}

/* NULL once the last flush is over. */
static struct payload *await_turn(struct outbox *outbox)
{
	for (;;) {
		uint64_t now = monotonic_ns();
		bool is_empty = STAILQ_EMPTY(&outbox->queue);
		struct timespec resume_at = timespec_from_ns(outbox->resume_at);

		if (outbox->deadline &&
		    (is_empty || MAX(now, outbox->resume_at) >= outbox->deadline))
			return NULL;
		if (is_empty)
			pthread_cond_wait(&outbox->changed, &outbox->lock);
		else if (now < outbox->resume_at)
			pthread_cond_clockwait(&outbox->changed, &outbox->lock, CLOCK_MONOTONIC,
					       &resume_at);
		else
			return take_oldest(outbox);
	}
}

/* The clock's lowest digits are random enough to keep a fleet from retrying in step. */
static void back_off(struct outbox *outbox, uint64_t retry_after_ns)
{
	uint64_t now = monotonic_ns();
	uint64_t span = MIN(outbox->backoff_ns * 2 ?: FIRST_BACKOFF_NS, MAX_BACKOFF_NS);

	outbox->backoff_ns = span;
	outbox->unwelcome_until = now + MIN(retry_after_ns, MAX_RETRY_AFTER_NS);
	outbox->resume_at =
		MAX(now + span / 2 + now % 1000 * (span / 2000), outbox->unwelcome_until);
}

static void conclude(struct outbox *outbox, struct payload *payload, const struct attempt *attempt)
{
	if (!attempt->error) {
		outbox->backoff_ns = 0;
		settle(outbox, payload, OUTCOME_DELIVERED);
		return;
	}
	if (attempt->max_attempts > 1)
		back_off(outbox, attempt->retry_after_ns);
	if (++payload->attempts >= attempt->max_attempts) {
		settle(outbox, payload, OUTCOME_FAILED);
		return;
	}
	outbox->status.retries++;
	STAILQ_INSERT_HEAD(&outbox->queue, payload, link);
	count_in(outbox, payload);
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
	struct payload *payload;

	pthread_mutex_lock(&outbox->lock);
	while ((payload = await_turn(outbox))) {
		pthread_mutex_unlock(&outbox->lock);

		struct attempt attempt = outbox->sink->deliver(outbox->sink, &payload->bytes,
							       payload->time_ns, outbox);
		report(outbox, attempt.error);

		pthread_mutex_lock(&outbox->lock);
		conclude(outbox, payload, &attempt);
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

	if (!error)
		return;
	log_warning(outbox->logger, "%s: cannot encode a profile: %s", outbox->sink->name,
		    error->cause);
	error_free(error);
	pthread_mutex_lock(&outbox->lock);
	outbox->status.outcomes[OUTCOME_DROPPED]++;
	pthread_mutex_unlock(&outbox->lock);
}

struct error *outbox_post(struct outbox *outbox, struct bytes payload, int64_t time_ns)
{
	struct payload *entry = malloc(sizeof(*entry));

	if (!entry) {
		free(payload.data);
		return error_oom();
	}
	*entry = (struct payload){ .bytes = payload, .time_ns = time_ns };
	pthread_mutex_lock(&outbox->lock);
	STAILQ_INSERT_TAIL(&outbox->queue, entry, link);
	count_in(outbox, entry);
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
