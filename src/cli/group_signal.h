#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A signal does not say whether it was sent to stacktap alone or to its whole process group, in
 * which case the command has it already. An idle process in the same group can tell. */
struct group_listener {
	pid_t pid; /* 0 if there is none */
	int channel;
};

/* Call it with the signals blocked, and before any thread is started. */
void group_signal_listen(struct group_listener *listener);

/* Whether it has got this signal too. That uses the signal up. */
bool group_signal_was_seen(const struct group_listener *listener, int signal_number);

void group_signal_stop_listening(struct group_listener *listener);
