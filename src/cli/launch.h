#pragma once

/* A launch is a command that stacktap runs. It is forked early and held until all is ready to
 * observe it. */

#include <sys/types.h>

#include "process/identity.h"

struct launch {
	pid_t pid;  /* 0 if there is none, or once it has been collected */
	int status; /* as a shell would give it, once it has been collected */

	int channel;
	const char *name;
};

/* Forks the command. Call it before any thread is started. Under sudo the command runs as the
 * invoking user, unless `as_root`. */
MUST_USE struct error *launch_prepare(struct launch *launch, char **command, bool as_root);

/* The rights that such a command has. */
struct identity launch_identity(bool as_root);

/* Lets the command exec. If that fails it is collected, and its status says why. */
MUST_USE struct error *launch_release(struct launch *launch);

/* Ends a command that was never released. */
void launch_cancel(struct launch *launch);

/* Collects the command if it has ended. */
bool launch_has_ended(struct launch *launch);
