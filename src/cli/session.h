#pragma once

/* A session is what the commands that observe a target over time have in common: attaching,
 * running a command, signals, the duration and the exit status.
 *
 *	session_open(); set up the trigger; session_start();
 *	while (session_goes_on()) wait until `deadline` or `signal_fd`;
 *	write the result; session_close();
 */

#include "cli/group_signal.h"
#include "cli/launch.h"
#include "cli/options/capture.h"
#include "cli/options/target.h"
#include "cli/overseer.h"

struct session {
	struct collector *collector;
	int signal_fd; /* readable after a signal */
	uint64_t started_at;
	uint64_t deadline; /* UINT64_MAX if there is none */
	bool has_command;

	const struct target *target;
	struct launch launch;
	struct group_listener listener;
	struct overseer overseer;
	bool could_not_run;
	size_t failed_count;
	struct error *last_failure;
};

/* Opens the collector and attaches it. Call it before any thread is started, and call
 * session_close() whatever it gives. `settings` must outlive the session. */
MUST_USE struct error *session_open(struct session *session, const struct target_settings *settings,
				    const struct collector_options *options, char **command);

/* Has a wait for the reader of `output_fd` named and ended, and `on_over` called from another
 * thread as soon as the run is over. Zeroes take both back, which must be done before either is
 * freed. */
void session_entrust(struct session *session, int output_fd, void (*on_over)(void *context),
		     void *context);

/* Frees the collector, ahead of session_close(). */
void session_stop_collecting(struct session *session);

/* Lets the command run. A duration of 0 is none. */
MUST_USE struct error *session_start(struct session *session, uint64_t duration_ns);

/* False once a signal has come, the time is up or the target has ended. */
bool session_goes_on(struct session *session);

/* Reports and frees `error` if there is one, frees the collector, waits for the command, and
 * gives the exit status. */
int session_close(struct session *session, struct error *error);
