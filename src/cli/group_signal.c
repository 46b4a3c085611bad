#include "cli/group_signal.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "capture/capabilities.h"

static _Noreturn void answer_questions(int channel)
{
	int number;

	/* Under stacktap's name it would share the signals of `pkill stacktap`. */
	prctl(PR_SET_NAME, "signal-witness");
	memset(program_invocation_name, ' ', strlen(program_invocation_name));

	if (!capabilities_keep_only(0))
		_exit(1);
	dup2(channel, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (recv(STDIN_FILENO, &number, sizeof(number), 0) == sizeof(number)) {
		sigset_t wanted;

		sigemptyset(&wanted);
		sigaddset(&wanted, number);

		bool is_pending = sigtimedwait(&wanted, NULL, &(struct timespec){ 0 }) == number;
		send(STDIN_FILENO, &is_pending, sizeof(is_pending), MSG_NOSIGNAL);
	}
	_exit(0);
}

void group_signal_listen(struct group_listener *listener)
{
	const struct timeval patience = { .tv_sec = 2 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return;

	AUTO_CLOSE int own_end = ends[0];
	AUTO_CLOSE int other_end = ends[1];
	pid_t pid = fork();
	if (pid == 0)
		answer_questions(other_end);
	setsockopt(own_end, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (pid > 0)
		*listener = (struct group_listener){ pid, take_fd(&own_end) };
}

/* The kernel signals a group's newest members first, so the idle process has it by now. */
bool group_signal_was_seen(const struct group_listener *listener, int signal_number)
{
	bool is_pending = false;

	if (listener->pid &&
	    send(listener->channel, &signal_number, sizeof(signal_number), MSG_NOSIGNAL) > 0)
		recv(listener->channel, &is_pending, sizeof(is_pending), 0);
	return is_pending;
}

void group_signal_stop_listening(struct group_listener *listener)
{
	if (!listener->pid)
		return;
	close(listener->channel);
	kill(listener->pid, SIGKILL);
	waitpid(listener->pid, NULL, 0);
	listener->pid = 0;
}
