#pragma once

/* The agent does all that `serve` does with a recording: each interval goes to the sinks, and a
 * server answers requests. It all happens on threads of its own, behind a feed. */

#include "export/archive.h"
#include "export/pages.h"
#include "profile/service.h"

struct agent;

struct agent_options {
	uint64_t interval_ns;
	size_t queue_bytes;                    /* for each sink */
	struct server_options *server;         /* NULL for none; gets the true port */
	const struct archive_options *archive; /* whose history is served; NULL for none */
	struct service_naming naming;
	const struct logger *logger;
};

/* Takes over each sink that it uses and leaves NULL in its place. Entries may be NULL. Whatever it
 * gives, end with feed_close() and agent_free(). */
MUST_USE struct error *agent_start(struct feed *feed, const struct agent_options *options,
				   struct sink *sinks[MAX_DESTINATIONS], struct agent **out);

/* Delivers what is left, for a few seconds at most. Accepts NULL. */
void agent_free(struct agent *agent);
