#pragma once

#include <stdatomic.h>

#include "export/feed.h"
#include "export/outbox.h"
#include "export/recent.h"
#include "export/server.h"

/* One of each kind of store, and a directory. */
#define MAX_DESTINATIONS 4

/* What the server's pages are made from. */
struct pages {
	struct feed *feed;
	struct recent recent;
	struct outbox *outboxes[MAX_DESTINATIONS];
	size_t outbox_count;
	atomic_uint open_requests;
};

/* Their context is a struct pages. */
extern const struct route page_routes[];
