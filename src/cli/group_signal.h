#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A signal does not say whether it was sent to stacktap alone or to its whole process group, in
 * which case the command has it already. An idle process in the same group can tell. */
struct witness {
	pid_t pid; /* 0 if there is none */
	int channel;
};

/* Call it with the signals blocked, and before any thread is started. */
void witness_start(struct witness *witness);

/* Whether it has got this signal too. That uses the signal up. */
bool witness_saw(const struct witness *witness, int signal_number);

void witness_stop(struct witness *witness);
