#include "native/symbols/debuginfod.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "process/worker.h"

/* The library's own default is 90 s, for each file. */
#define DEFAULT_SILENCE_SECONDS 10
#define PAUSE_NS (60 * NS_PER_SECOND)
#define IMPATIENCE_NS NS_PER_SECOND
#define WAIT_SLICE_NS (50 * NS_PER_MS)
#define LANE 1

/* Declared here, so that building needs no header of the library's. */
void *debuginfod_begin(void);
int debuginfod_find_debuginfo(void *client, const char *build_id, int length, char **path);
void debuginfod_end(void *client);
void debuginfod_set_progressfn(void *client, int (*report)(void *client, long done, long total));

#define DEBUGINFOD_FUNCTIONS(X)      \
	X(debuginfod_begin)          \
	X(debuginfod_find_debuginfo) \
	X(debuginfod_end)            \
	X(debuginfod_set_progressfn)

static const struct dynamic_library libdebuginfod = {
	.package = "libdebuginfod1",
	.sonames = (const char *const[]){ "libdebuginfod.so.1", NULL },
	.functions =
		(const struct library_function[]){ DEBUGINFOD_FUNCTIONS(LIBRARY_FUNCTION){ 0 } },
};

struct debuginfod {
	struct worker *worker;
	uint64_t silence_ns;

	_Atomic unsigned int references;
	_Atomic uint64_t heard_at; /* when the current download began, or last got bytes */
	_Atomic uint64_t paused_until;
	_Atomic uint64_t impatient_until;
	_Atomic bool has_warned_of_silence;
	_Atomic bool has_warned_of_haste;
	_Atomic bool is_closed;
};

struct download {
	struct job job;
	struct debuginfod *client;
	struct {
		DEBUGINFOD_FUNCTIONS(LIBRARY_MEMBER)
	} call;
	long received;
	int result; /* a descriptor, or minus an errno value */
	char *path;
	char build_id[];
};

/* For the library's callback, which has no argument of its caller's. */
static _Thread_local struct download *current_download;

struct debuginfod *debuginfod_new(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS") ?: "";
	long seconds = strtol(getenv("DEBUGINFOD_TIMEOUT") ?: "", NULL, 10);
	AUTO_FREE struct debuginfod *client =
		servers[strspn(servers, " ")] ? calloc(1, sizeof(*client)) : NULL;

	if (!client || !(client->worker = worker_new()))
		return NULL;
	client->silence_ns =
		(seconds > 0 ? MIN(seconds, INT32_MAX) : DEFAULT_SILENCE_SECONDS) * NS_PER_SECOND;
	client->references = 1;
	return TAKE(client);
}

struct debuginfod *debuginfod_share(struct debuginfod *client)
{
	if (client)
		client->references++;
	return client;
}

void debuginfod_start(struct debuginfod *client)
{
	if (client)
		worker_start_sole_thread(client->worker);
}

void debuginfod_release(struct debuginfod *client)
{
	if (!client || --client->references)
		return;
	worker_free(client->worker);
	free(client);
}

/* A server that has fallen silent is left alone for a while. */
static bool is_paused(struct debuginfod *client)
{
	uint64_t heard_at = client->heard_at;
	uint64_t now = monotonic_ns();

	if (heard_at && now - heard_at > client->silence_ns)
		client->paused_until = now + PAUSE_NS;
	return now < client->paused_until;
}

/* Anything but 0 ends the download. Until a server answers, `received` only counts these calls. */
static int on_progress(void *handle, long received, long total)
{
	struct download *download = current_download;

	(void)handle;
	(void)total;
	if (received > download->received + 1)
		download->client->heard_at = monotonic_ns();
	download->received = received;
	return download->client->is_closed || is_paused(download->client);
}

static void run_download(struct job *job)
{
	struct download *download = current_download = (struct download *)job;
	struct debuginfod *client = download->client;
	void *handle = is_paused(client) ? NULL : download->call.debuginfod_begin();

	if (!handle)
		return;
	client->heard_at = monotonic_ns();
	download->call.debuginfod_set_progressfn(handle, on_progress);
	/* A length of 0 says that the id is in hex. */
	download->result = download->call.debuginfod_find_debuginfo(handle, download->build_id, 0,
								    &download->path);
	download->call.debuginfod_end(handle);
	if (is_paused(client) || download->result == -ETIME)
		client->paused_until = monotonic_ns() + PAUSE_NS;
	client->heard_at = 0;
}

static void discard_download(struct job *job)
{
	struct download *download = (struct download *)job;

	close_if_open(download->result);
	free(download->path);
	debuginfod_release(download->client);
	free(download);
}

static struct download *new_download(struct debuginfod *client, const char *build_id,
				     const struct logger *logger)
{
	AUTO_FREE struct download *download = calloc(1, sizeof(*download) + strlen(build_id) + 1);
	struct error *error =
		download ? dynamic_library_load(&libdebuginfod, &download->call) : error_oom();

	if (error) {
		log_warning(logger, "DEBUGINFOD_URLS is set, but %s; install %s", error->cause,
			    libdebuginfod.package);
		error_free(error);
		return NULL;
	}
	download->job = (struct job){ run_download, discard_download };
	download->client = debuginfod_share(client);
	download->result = -ENOSYS;
	memcpy(download->build_id, build_id, strlen(build_id) + 1);
	return TAKE(download);
}

static void leave_to_waiter(void *context, struct job *job)
{
	(void)context;
	(void)job;
}

/* After false the download is gone. One that has begun still fills the cache. */
static bool await_download(struct debuginfod *client, struct download *download)
{
	struct job_terms terms = { .lane = LANE, .on_done = leave_to_waiter };
	struct ticket *ticket = worker_submit(client->worker, &download->job, terms);

	if (!ticket)
		discard_download(&download->job);
	while (ticket && !worker_await(client->worker, ticket, WAIT_SLICE_NS)) {
		if (client->is_closed || is_paused(client) ||
		    monotonic_ns() < client->impatient_until)
			worker_cancel(client->worker, TAKE(ticket));
	}
	if (ticket)
		worker_collect(client->worker, ticket);
	return ticket;
}

static void explain_absence(struct debuginfod *client, const struct logger *logger)
{
	if (is_paused(client) && !atomic_exchange(&client->has_warned_of_silence, true))
		log_warning(logger,
			    "debuginfod has sent nothing for %d s, so frames lack what debug files "
			    "would tell; check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT",
			    (int)(client->silence_ns / NS_PER_SECOND));
	else if (!is_paused(client) && !atomic_exchange(&client->has_warned_of_haste, true))
		log_warning(logger,
			    "going on without the debug files that debuginfod has yet to send");
}

int debuginfod_fetch(struct debuginfod *client, const char *build_id, const struct logger *logger,
		     struct download_state *state, char **path)
{
	if (!client || !*build_id)
		return -1;

	bool is_hopeless = is_paused(client) || (monotonic_ns() < client->impatient_until &&
						 !debuginfod_is_free(client));
	struct download *download = is_hopeless ? NULL : new_download(client, build_id, logger);
	if (!download && !is_hopeless)
		return -1;
	state->is_waiting = true;
	if (download && !await_download(client, download))
		download = NULL;
	state->is_waiting = false;

	int result = download ? take_fd(&download->result) : -ETIMEDOUT;
	if (!download || (result < 0 && is_paused(client))) {
		state->is_incomplete = true;
		explain_absence(client, logger);
	} else if (result < 0 && result != -ENOENT) {
		log_warning(logger, "debuginfod failed for build id %s: %s; check DEBUGINFOD_URLS",
			    build_id, strerror(-result));
	}
	if (download) {
		*path = TAKE(download->path);
		discard_download(&download->job);
	}
	return MAX(result, -1);
}

void debuginfod_stop_waiting(struct debuginfod *client)
{
	if (client)
		client->impatient_until = monotonic_ns() + IMPATIENCE_NS;
}

bool debuginfod_is_downloading(struct debuginfod *client)
{
	return client && !is_paused(client) && worker_lane_is_taken(client->worker, LANE);
}

bool debuginfod_is_free(struct debuginfod *client)
{
	return client && !is_paused(client) && !worker_lane_is_taken(client->worker, LANE);
}

void debuginfod_close(struct debuginfod *client)
{
	if (client)
		client->is_closed = true;
	debuginfod_release(client);
}
