#pragma once

#include <pthread.h>

#include "profile/profile.h"

/* The sum of the last few minutes' intervals, for any thread. Start it as RECENT_EMPTY. */
struct recent {
	pthread_mutex_t lock;
	struct profile *older;
	struct profile *newer;
};

#define RECENT_EMPTY ((struct recent){ .lock = PTHREAD_MUTEX_INITIALIZER })

MUST_USE struct error *recent_add(struct recent *recent, const struct profile *interval);

/* Gives NULL if no interval has ended yet. */
MUST_USE struct error *recent_copy(struct recent *recent, struct profile **out);

void recent_clear(struct recent *recent);
