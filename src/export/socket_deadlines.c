#include "export/socket_deadlines.h"

#include <pthread.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/table.h"

struct doorkeeper {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct table deadlines; /* by descriptor */
	bool is_stopping;
};

/* Returns the next deadline, or UINT64_MAX. */
static uint64_t shut_overdue(struct doorkeeper *keeper)
{
	uint64_t now = monotonic_ns();
	uint64_t next = UINT64_MAX;

	table_for_each(uint64_t, deadline, &keeper->deadlines) {
		if (*deadline > now) {
			next = MIN(next, *deadline);
			continue;
		}
		shutdown(*(const int *)table_key(deadline), SHUT_RDWR);
		table_remove(&keeper->deadlines, deadline);
	}
	return next;
}

static void *keep_watch(void *context)
{
	struct doorkeeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	while (!keeper->is_stopping) {
		struct timespec next = timespec_from_ns(shut_overdue(keeper));

		pthread_cond_clockwait(&keeper->changed, &keeper->lock, CLOCK_MONOTONIC, &next);
	}
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

struct error *doorkeeper_start(struct doorkeeper **out)
{
	AUTO_FREE struct doorkeeper *keeper = malloc(sizeof(*keeper));

	if (!keeper)
		return error_oom();
	*keeper = (struct doorkeeper){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER };

	int code = pthread_create(&keeper->thread, NULL, keep_watch, keeper);
	if (code)
		return error_system(code, NULL, "starting a thread for the HTTP server");
	*out = TAKE(keeper);
	return NULL;
}

void doorkeeper_free(struct doorkeeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_stopping = true;
	pthread_cond_signal(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	pthread_join(keeper->thread, NULL);
	table_clear(&keeper->deadlines);
	free(keeper);
}

void doorkeeper_allow(struct doorkeeper *keeper, int fd, uint64_t duration_ns)
{
	pthread_mutex_lock(&keeper->lock);

	uint64_t *deadline = table_ensure(&keeper->deadlines, &fd, sizeof(fd), sizeof(*deadline));
	if (deadline)
		*deadline = monotonic_ns() + duration_ns;
	else
		shutdown(fd, SHUT_RDWR);
	pthread_cond_signal(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
}

void doorkeeper_forget(struct doorkeeper *keeper, int fd)
{
	pthread_mutex_lock(&keeper->lock);

	uint64_t *deadline = table_find(&keeper->deadlines, &fd, sizeof(fd));
	if (deadline)
		table_remove(&keeper->deadlines, deadline);
	pthread_mutex_unlock(&keeper->lock);
}
