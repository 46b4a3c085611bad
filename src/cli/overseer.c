#include "cli/overseer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/apart.h"
#include "base/clock.h"
#include "cli/messages.h"
#include "cli/options/options.h"

#define LOOK_INTERVAL_NS (500 * NS_PER_MS)
#define LOOKS_FOR_A_PIPE 2
/* Longer than any wait that has a deadline of its own. */
#define LOOKS_FOR_ANYTHING 14

/* sudo and timeout send one signal both to a process and to its group. */
#define ECHO_NS (300 * NS_PER_MS)

/* Makes a write that is blocked start again. */
#define NUDGE SIGURG

static bool is_full(int fd)
{
	return poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0) == 0;
}

/* The main thread may hold the lock of standard error, so this does without. */
static void tell(const char *text)
{
	if (!is_full(STDERR_FILENO))
		dprintf(STDERR_FILENO, "stacktap: %s\n", text);
}

void overseer_note_end(struct overseer *overseer)
{
	atomic_compare_exchange_strong(&overseer->over_at, &(uint64_t){ 0 }, monotonic_ns());
}

static void take_signal(struct overseer *overseer, int number)
{
	uint64_t over_at = overseer->over_at;

	overseer->is_hurried |= over_at && monotonic_ns() - over_at > ECHO_NS;
	overseer->was_signalled = true;
	overseer_note_end(overseer);
	if (overseer->command && !(group_signal_was_seen(overseer->listener, number) &&
				   getpgid(overseer->command) == getpgrp()))
		syscall(SYS_pidfd_send_signal, overseer->command_fd, number, NULL, 0);
}

static void read_signals(struct overseer *overseer)
{
	struct signalfd_siginfo signal;

	while (read(overseer->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo != SIGCHLD)
			take_signal(overseer, (int)signal.ssi_signo);
		eventfd_write(overseer->wake_fd, 1);
	}
}

static void cut_off(struct overseer *overseer, int fd)
{
	AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (nowhere < 0)
		nowhere = memfd_create("nowhere", MFD_CLOEXEC);
	if (fd != STDERR_FILENO && !atomic_exchange(&overseer->has_cut_output, true))
		tell("the output was not read, so it is cut short");
	dup2(nowhere, fd);
	pthread_kill(overseer->main_thread, NUDGE);
}

/* False if no stream is full. */
static bool see_to_full_streams(struct overseer *overseer)
{
	const int fds[] = { overseer->overseen.output_fd, STDERR_FILENO };
	bool has_full = false;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (!fds[i] || !is_full(fds[i]))
			continue;
		has_full = true;
		if (overseer->is_hurried)
			cut_off(overseer, fds[i]);
	}
	return has_full;
}

static void name_wait(struct overseer *overseer, const char *text)
{
	if (!overseer->has_named_wait && !overseer->is_hurried)
		tell(text);
	overseer->has_named_wait = true;
}

/* The main thread is stuck if it has not run between looks, since all its own waits are short. */
static void look_at_main_thread(struct overseer *overseer)
{
	clockid_t clock;
	uint64_t cpu_ns =
		pthread_getcpuclockid(overseer->main_thread, &clock) == 0 ? clock_ns(clock) : 0;

	overseer->looked_at = monotonic_ns();
	overseer->stuck_looks = cpu_ns == overseer->main_cpu_ns ? overseer->stuck_looks + 1 : 0;
	overseer->main_cpu_ns = cpu_ns;
	if (overseer->stuck_looks < LOOKS_FOR_A_PIPE || overseer->awaits_command)
		return;
	if (see_to_full_streams(overseer)) {
		name_wait(overseer, "waiting for the output to be read; once the run is over, a "
				    "further Ctrl-C or SIGTERM gives that up");
	} else if (overseer->stuck_looks >= LOOKS_FOR_ANYTHING && overseer->is_hurried) {
		tell("a disk or the output's file system does not answer, so nothing is written");
		apart_leave_descriptors();
		_exit(overseer->command ? STATUS_WRAPPER_FAILED : STATUS_FAILED);
	} else if (overseer->stuck_looks >= LOOKS_FOR_ANYTHING) {
		name_wait(overseer,
			  "waiting for a disk or the output's file system; once the run is "
			  "over, a further Ctrl-C or SIGTERM gives that up");
	}
}

static void wait_for_news(const struct overseer *overseer)
{
	struct pollfd watched[] = { { overseer->signal_fd, POLLIN, 0 },
				    { overseer->news_fd, POLLIN, 0 } };
	uint64_t due = MIN(overseer->looked_at + LOOK_INTERVAL_NS,
			   overseer->over_at ? UINT64_MAX : overseer->deadline);
	uint64_t now = monotonic_ns();
	struct timespec timeout = timespec_from_ns(due - MIN(due, now));
	eventfd_t count;

	if (ppoll(watched, ARRAY_SIZE(watched), &timeout, NULL) > 0)
		eventfd_read(overseer->news_fd, &count);
}

static void *oversee(void *argument)
{
	struct overseer *overseer = argument;
	struct overseen *overseen = &overseer->overseen;

	while (!overseer->is_stopping) {
		wait_for_news(overseer);
		read_signals(overseer);
		if (monotonic_ns() >= overseer->deadline)
			overseer_note_end(overseer);
		pthread_mutex_lock(&overseer->lock);
		if (overseer->over_at && overseen->on_over)
			TAKE(overseen->on_over)(overseen->context);
		if (overseer->is_hurried && overseen->collector)
			collector_hurry(overseen->collector);
		if (monotonic_ns() - overseer->looked_at >= LOOK_INTERVAL_NS)
			look_at_main_thread(overseer);
		pthread_mutex_unlock(&overseer->lock);
	}
	return NULL;
}

static void on_nudge(int number)
{
	(void)number;
}

/* The command's id may be reused once the main thread has collected it. A pidfd cannot be. */
struct error *overseer_start(struct overseer *overseer)
{
	pthread_attr_t attributes;
	sigset_t signals;

	overseer->main_thread = pthread_self();
	overseer->deadline = UINT64_MAX;
	overseer->looked_at = monotonic_ns();
	sigaction(NUDGE, &(struct sigaction){ .sa_handler = on_nudge, .sa_flags = SA_RESTART },
		  NULL);

	AUTO_CLOSE int news_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	AUTO_CLOSE int command_fd =
		overseer->command ? (int)syscall(SYS_pidfd_open, overseer->command, 0) : -1;
	if (news_fd < 0 || (overseer->command && command_fd < 0))
		return error_system(errno, NULL, "listening for signals");
	overseer->news_fd = news_fd;
	overseer->command_fd = command_fd;
	sigfillset(&signals);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &signals);

	int code = pthread_create(&overseer->thread, &attributes, oversee, overseer);
	pthread_attr_destroy(&attributes);
	if (code)
		return error_system(code, NULL, "starting a thread that listens for signals");
	overseer->has_thread = true;
	take_fd(&news_fd);
	take_fd(&command_fd);
	return NULL;
}

void overseer_entrust(struct overseer *overseer, struct overseen overseen)
{
	pthread_mutex_lock(&overseer->lock);
	overseer->overseen = overseen;
	pthread_mutex_unlock(&overseer->lock);
}

void overseer_set_deadline(struct overseer *overseer, uint64_t deadline)
{
	overseer->deadline = deadline;
	eventfd_write(overseer->news_fd, 1);
}

void overseer_stop(struct overseer *overseer)
{
	if (!overseer->has_thread)
		return;
	overseer->is_stopping = true;
	eventfd_write(overseer->news_fd, 1);
	pthread_join(overseer->thread, NULL);
	overseer->has_thread = false;
	close(overseer->news_fd);
	close_if_open(overseer->command_fd);
}
