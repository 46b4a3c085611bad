#pragma once

/* Telling whether a signal was sent to stacktap alone or to its whole process group, in which case
 * the command has it already. The signal itself does not say, so an idle process in the same group
 * listens for it too. */

#include <sys/types.h>

#include "base/util.h"

struct group_listener {
	pid_t pid; /* 0 if there is none */
	int channel;
};

/* Forks the listener. Call it with the signals blocked, and before any thread is started. */
void group_signal_listen(struct group_listener *listener);

/* Whether the listener has got this signal too. That uses the signal up. */
bool group_signal_was_seen(const struct group_listener *listener, int signal_number);

void group_signal_stop_listening(struct group_listener *listener);
