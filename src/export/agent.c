#include "export/agent.h"

#include <errno.h>

#include "base/clock.h"
#include "export/history/upkeep.h"

#define FLUSH_NS (5 * NS_PER_SECOND)

/* The latest minutes are the last 2.5 to 5 minutes, and less on a busy machine. */
static const struct history_limits recent_limits = {
	.max_slices = 2,
	.slice_ns = 150 * NS_PER_SECOND,
	.slice_samples = 10000,
};

struct agent {
	struct pages pages;
	const struct logger *logger;
	bool keeps_recent;
	struct window *intervals;
	pthread_t thread;
	bool has_thread;
	struct server *server;
	struct upkeep upkeep;
};

static struct error *pass_on_interval(struct agent *agent)
{
	struct pages *pages = &agent->pages;
	struct profile *profile;

	TRY(window_collect(agent->intervals, -1, &profile));
	for (size_t i = 0; i < pages->outbox_count; i++)
		outbox_add_profile(pages->outboxes[i], profile);
	if (pages->errands)
		upkeep_tend(&agent->upkeep, pages->errands);
	if (!agent->keeps_recent) {
		profile_free(profile);
		return NULL;
	}

	pthread_mutex_lock(&pages->recent_lock);
	struct error *error = history_add(&pages->recent, profile);
	pthread_mutex_unlock(&pages->recent_lock);
	return error;
}

static void *pass_on_intervals(void *context)
{
	struct agent *agent = context;

	for (bool is_over = false; !is_over;) {
		struct error *error = pass_on_interval(agent);

		is_over = error && error->code == ESHUTDOWN;
		if (error && !is_over)
			log_warning(agent->logger, "an interval is incomplete: %s", error->cause);
		error_free(error);
	}
	return NULL;
}

struct error *agent_start(struct feed *feed, const struct agent_options *options,
			  struct sink *sinks[MAX_DESTINATIONS], struct agent **out)
{
	struct window_options intervals = { feed_own_mode(feed), options->interval_ns,
					    .repeats = true };
	struct agent *agent = *out = malloc(sizeof(*agent));

	if (!agent)
		return error_oom();
	*agent = (struct agent){ .pages = { .feed = feed,
					    .naming = options->naming,
					    .recent.limits = recent_limits,
					    .recent_lock = PTHREAD_MUTEX_INITIALIZER },
				 .logger = options->logger,
				 .keeps_recent = options->server != NULL };

	struct pages *pages = &agent->pages;
	for (size_t i = 0; i < MAX_DESTINATIONS; i++) {
		if (!sinks[i])
			continue;
		TRY(outbox_start(TAKE(sinks[i]), options->queue_bytes, options->logger,
				 &pages->outboxes[pages->outbox_count]));
		pages->outbox_count++;
	}
	if (options->server && options->archive)
		TRY(errands_new(options->archive, options->naming.source, &pages->errands));
	if (options->server)
		TRY(server_start(options->server, page_routes, pages, &agent->server));
	TRY(window_open(feed, &intervals, &agent->intervals));

	int code = pthread_create(&agent->thread, NULL, pass_on_intervals, agent);
	agent->has_thread = code == 0;
	return code ? error_system(code, NULL, "cannot start a thread") : NULL;
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	if (agent->has_thread)
		pthread_join(agent->thread, NULL);
	window_free(agent->intervals);

	struct pages *pages = &agent->pages;
	uint64_t deadline = monotonic_ns() + FLUSH_NS;
	if (pages->errands)
		errands_close(pages->errands);
	for (size_t i = 0; i < pages->outbox_count; i++)
		outbox_flush(pages->outboxes[i], deadline);
	server_free(agent->server, deadline);
	for (size_t i = 0; i < pages->outbox_count; i++)
		outbox_free(pages->outboxes[i]);
	errands_release(pages->errands);
	history_clear(&pages->recent);
	free(agent);
}
