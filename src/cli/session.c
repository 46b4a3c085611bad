#include "cli/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "cli/messages.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A blocked signal is kept even if it is ignored, as SIGINT is for a shell's background jobs. An
 * ignored SIGHUP, though, is nohup asking for the recording to go on. */
static struct error *catch_signals(struct session *session)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	if (!is_ignored(SIGHUP))
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return session->signal_fd < 0 ? error_system(errno, NULL, "listening for signals") : NULL;
}

static void read_signals(struct session *session)
{
	struct signalfd_siginfo signal;
	pid_t command = session->launch.pid;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		int number = (int)signal.ssi_signo;

		if (number == SIGCHLD)
			continue;
		session->was_signalled = true;
		if (command && !(group_signal_was_seen(&session->listener, number) &&
				 getpgid(command) == getpgrp()))
			kill(command, number);
	}
}

/* The last is held back: if no process is left, it is the one error of the run. */
static void on_failure(void *context, pid_t pid, struct error *error)
{
	struct session *session = context;

	(void)pid;
	if (session->last_failure)
		say_error(session->last_failure);
	session->last_failure = error;
	session->failed_count++;
}

static struct error *attach(struct session *session)
{
	if (session->has_command)
		return processes_attach_at_exec(collector_processes(session->collector),
						session->launch.pid);
	TRY(target_attach(session->target, session->collector, on_failure, session));
	if (session->failed_count == session->target->pids.count)
		return TAKE(session->last_failure);
	if (session->last_failure)
		say_error(TAKE(session->last_failure));
	return NULL;
}

struct error *session_open(struct session *session, const struct target_settings *settings,
			   const struct collector_options *options, char **command)
{
	struct collector_options completed = *options;

	*session = (struct session){
		.signal_fd = -1,
		.deadline = UINT64_MAX,
		.has_command = command != NULL,
		.target = &settings->target,
	};
	TRY(catch_signals(session));
	if (command) {
		group_signal_listen(&session->listener);
		TRY(launch_prepare(&session->launch, command, settings->as_root));
		completed.capture.follow_children = true;
		privileges_add(PRIVILEGE_SIGNALLING);
	}
	target_configure(session->target, &completed.capture);
	TRY(collector_open(&completed, &session->collector));
	privileges_reduce();
	return attach(session);
}

struct error *session_start(struct session *session, uint64_t duration_ns)
{
	struct error *error = session->has_command ? launch_release(&session->launch) : NULL;

	session->could_not_run = error != NULL;
	session->started_at = monotonic_ns();
	if (duration_ns)
		session->deadline = session->started_at + duration_ns;
	collector_drain(session->collector);
	return error;
}

bool session_goes_on(struct session *session)
{
	read_signals(session);
	if (session->was_signalled || monotonic_ns() >= session->deadline)
		return false;
	return session->has_command ? !launch_has_ended(&session->launch)
				    : !target_has_ended(session->target, session->collector);
}

static void wait_for_command(struct session *session)
{
	launch_cancel(&session->launch);
	while (!launch_has_ended(&session->launch)) {
		poll(&(struct pollfd){ session->signal_fd, POLLIN, 0 }, 1, -1);
		read_signals(session);
	}
}

int session_close(struct session *session, struct error *error)
{
	bool failed = error || session->failed_count;

	erase_progress();
	if (error)
		say_error(error);
	error_free(TAKE(session->last_failure));
	collector_free(TAKE(session->collector));
	wait_for_command(session);
	group_signal_stop_listening(&session->listener);
	close_if_open(session->signal_fd);

	if (!session->has_command)
		return failed ? STATUS_FAILED : STATUS_OK;
	return failed && !session->could_not_run ? STATUS_WRAPPER_FAILED : session->launch.status;
}
