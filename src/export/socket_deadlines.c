#include "export/socket_deadlines.h"

#include <pthread.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/table.h"

struct socket_deadlines {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct table by_fd; /* of times on the monotonic clock */
	bool is_stopping;
};

/* Returns the next deadline, or UINT64_MAX. */
static uint64_t shut_overdue(struct socket_deadlines *deadlines)
{
	uint64_t now = monotonic_ns();
	uint64_t next = UINT64_MAX;

	table_for_each(uint64_t, deadline, &deadlines->by_fd) {
		if (*deadline > now) {
			next = MIN(next, *deadline);
			continue;
		}
		shutdown(*(const int *)table_key(deadline), SHUT_RDWR);
		table_remove(&deadlines->by_fd, deadline);
	}
	return next;
}

static void *enforce(void *context)
{
	struct socket_deadlines *deadlines = context;

	pthread_mutex_lock(&deadlines->lock);
	while (!deadlines->is_stopping) {
		struct timespec next = timespec_from_ns(shut_overdue(deadlines));

		pthread_cond_clockwait(&deadlines->changed, &deadlines->lock, CLOCK_MONOTONIC,
				       &next);
	}
	pthread_mutex_unlock(&deadlines->lock);
	return NULL;
}

struct error *socket_deadlines_start(struct socket_deadlines **out)
{
	AUTO_FREE struct socket_deadlines *deadlines = malloc(sizeof(*deadlines));

	if (!deadlines)
		return error_oom();
	*deadlines = (struct socket_deadlines){ .lock = PTHREAD_MUTEX_INITIALIZER,
						.changed = PTHREAD_COND_INITIALIZER };

	int code = pthread_create(&deadlines->thread, NULL, enforce, deadlines);
	if (code)
		return error_system(code, NULL, "starting a thread for the HTTP server");
	*out = TAKE(deadlines);
	return NULL;
}

void socket_deadlines_free(struct socket_deadlines *deadlines)
{
	if (!deadlines)
		return;
	pthread_mutex_lock(&deadlines->lock);
	deadlines->is_stopping = true;
	pthread_cond_signal(&deadlines->changed);
	pthread_mutex_unlock(&deadlines->lock);
	pthread_join(deadlines->thread, NULL);
	table_clear(&deadlines->by_fd);
	free(deadlines);
}

void socket_deadlines_allow(struct socket_deadlines *deadlines, int fd, uint64_t duration_ns)
{
	pthread_mutex_lock(&deadlines->lock);

	uint64_t *deadline = table_ensure(&deadlines->by_fd, &fd, sizeof(fd), sizeof(*deadline));
	if (deadline)
		*deadline = monotonic_ns() + duration_ns;
	else
		shutdown(fd, SHUT_RDWR);
	pthread_cond_signal(&deadlines->changed);
	pthread_mutex_unlock(&deadlines->lock);
}

void socket_deadlines_forget(struct socket_deadlines *deadlines, int fd)
{
	pthread_mutex_lock(&deadlines->lock);

	uint64_t *deadline = table_find(&deadlines->by_fd, &fd, sizeof(fd));
	if (deadline)
		table_remove(&deadlines->by_fd, deadline);
	pthread_mutex_unlock(&deadlines->lock);
}
