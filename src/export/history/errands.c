#include "export/history/errands.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "base/clock.h"

#define TURNS_OF_KIND 2
#define MAX_WAITING 16
#define UNAWAITED_LANE 1

struct errands {
	_Atomic unsigned int users;
	struct summary_cache cache;
	struct worker *unawaited;
	_Atomic uint64_t cpu_ns;
	int closed_fd;
	int turns_fd[ERRAND_KIND_COUNT]; /* semaphores */
	_Atomic unsigned int waiting[ERRAND_KIND_COUNT];
};

struct error *errands_new(const struct archive_options *archive, enum service_source source,
			  struct errands **out)
{
	struct errands *errands = malloc(sizeof(*errands));

	if (!errands)
		return error_oom();
	*errands = (struct errands){ .users = 1,
				     .cache = { *archive, source, PTHREAD_MUTEX_INITIALIZER },
				     .closed_fd = eventfd(0, EFD_CLOEXEC) };

	int code = errands->closed_fd < 0 ? errno : 0;
	for (size_t i = 0; i < ERRAND_KIND_COUNT; i++) {
		errands->turns_fd[i] =
			eventfd(TURNS_OF_KIND, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
		code = errands->turns_fd[i] < 0 ? errno : code;
	}
	if (code) {
		errands_release(errands);
		return error_system(code, NULL, "cannot make an event");
	}
	*out = errands;
	return NULL;
}

void errands_close(struct errands *errands)
{
	eventfd_write(errands->closed_fd, 1);
	worker_free(TAKE(errands->unawaited));
}

uint64_t errands_cpu_ns(const struct errands *errands)
{
	return errands ? errands->cpu_ns : 0;
}

void errands_release(struct errands *errands)
{
	if (!errands || --errands->users)
		return;
	summary_cache_forget_before(&errands->cache, TIME_NO_END);
	close_if_open(errands->closed_fd);
	for (size_t i = 0; i < ERRAND_KIND_COUNT; i++)
		close_if_open(errands->turns_fd[i]);
	free(errands);
}

void errand_free(struct errand *errand)
{
	struct errands *errands = errand->errands;

	if (errand->clear)
		errand->clear(errand);
	error_free(errand->error);
	if (errand->has_turn)
		eventfd_write(errands->turns_fd[errand->kind], 1);
	free(errand);
	errands_release(errands);
}

static void run(struct job *job)
{
	struct errand *errand = (struct errand *)job;
	struct history_source source = { .cache = &errand->errands->cache,
					 .is_cancelled = &errand->is_cancelled };

	/* Its process would otherwise go by the name that the HTTP server gives its threads. */
	prctl(PR_SET_NAME, "stacktap");
	errand->error = archive_list(source.cache->archive.path, &source.listing)
				?: errand->work(errand, &source);
	archive_listing_clear(&source.listing);
	errand->errands->cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void discard(struct job *job)
{
	errand_free((struct errand *)job);
}

static void adopt(struct errands *errands, struct errand *errand)
{
	errand->job = (struct job){ run, discard };
	errand->errands = errands;
	errands->users++;
}

static struct error *await(const struct errands *errands, int fd, int peer_fd)
{
	struct pollfd sources[] = { { errands->closed_fd, POLLIN, 0 },
				    { peer_fd, POLLRDHUP, 0 },
				    { fd, POLLIN, 0 } };

	poll(sources, ARRAY_SIZE(sources), -1);
	if (sources[0].revents)
		return error_new(ESHUTDOWN, NULL, "stacktap is shutting down");
	return sources[1].revents ? error_new(ECONNRESET, NULL, "the client has gone") : NULL;
}

static struct error *await_turn(struct errands *errands, struct errand *errand, int peer_fd)
{
	int turns_fd = errands->turns_fd[errand->kind];
	struct error *error = NULL;

	if (++errands->waiting[errand->kind] > MAX_WAITING)
		error = error_new(EBUSY, "try again later",
				  "%d requests for the history are waiting already", MAX_WAITING);
	while (!error && !errand->has_turn) {
		error = await(errands, turns_fd, peer_fd);
		errand->has_turn = !error && eventfd_read(turns_fd, &(eventfd_t){ 0 }) == 0;
	}
	errands->waiting[errand->kind]--;
	return error;
}

static void note_end(void *has_ended, struct job *job)
{
	(void)job;
	*(bool *)has_ended = true;
}

struct error *errand_run(struct errands *errands, struct errand *errand, int peer_fd)
{
	bool has_ended = false;
	const struct job_terms terms = { .is_apart = true, note_end, &has_ended };

	adopt(errands, errand);

	struct error *error = await_turn(errands, errand, peer_fd);
	struct worker *worker = error ? NULL : worker_new();
	if (!worker || !worker_submit(worker, &errand->job, terms)) {
		worker_free(worker);
		errand_free(errand);
		return error ?: error_oom();
	}
	while (!has_ended && !(error = await(errands, worker_fd(worker), peer_fd)))
		worker_collect(worker, NULL);
	errand->is_cancelled = true;
	worker_free(worker);
	if (!has_ended)
		return error;
	error = TAKE(errand->error);
	if (error)
		errand_free(errand);
	return error;
}

static void free_at_end(void *context, struct job *job)
{
	(void)context;
	discard(job);
}

void errand_start(struct errands *errands, struct errand *errand)
{
	const struct job_terms terms = { UNAWAITED_LANE, true, .on_done = free_at_end };
	struct worker *worker = errands->unawaited = errands->unawaited ?: worker_new();

	adopt(errands, errand);
	if (worker)
		worker_collect(worker, NULL);
	if (!worker || worker_lane_is_taken(worker, UNAWAITED_LANE) ||
	    !worker_submit(worker, &errand->job, terms))
		errand_free(errand);
}
