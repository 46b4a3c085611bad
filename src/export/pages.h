#pragma once

/* The pages of `serve`: the server's routes, and what they are answered from. */

#include <pthread.h>
#include <stdatomic.h>

#include "export/feed.h"
#include "export/outbox.h"
#include "export/server.h"
#include "profile/history.h"
#include "profile/service.h"

/* One of each kind of store, and a directory. */
#define MAX_DESTINATIONS 4

/* What the server's pages are made from. */
struct pages {
	struct feed *feed;
	struct service_naming naming;
	struct errands *errands; /* NULL without an archive */
	struct history recent;   /* the latest minutes */
	pthread_mutex_t recent_lock;
	struct outbox *outboxes[MAX_DESTINATIONS];
	size_t outbox_count;
	atomic_uint open_requests;
};

/* The routes' context is a struct pages. */
extern const struct route page_routes[];
